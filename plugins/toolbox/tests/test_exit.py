import subprocess
import sys

# The thread that wakes the loop is held inside Python until the program has begun to exit, as on a busy machine.
PROGRAM = """
import asyncio, atexit, os, threading

leaving, inside = threading.Event(), []
atexit.register(lambda: os._exit(len(inside)))

from toolhaft import Executor
from toolhaft.toolbox import toolbox


class Lingering(asyncio.SelectorEventLoop):
    def call_soon_threadsafe(self, *args, **kwargs):
        inside.append(True)
        handle = super().call_soon_threadsafe(*args, **kwargs)
        leaving.wait(0.05)
        inside.pop()
        return handle


result = Lingering().run_until_complete(Executor().run(toolbox([], code=True)["run_code"], {"code": "1 + 1"}))
assert result.value == 2, result.text
print("done", flush=True)
atexit.register(leaving.set)
"""


def test_no_native_thread_is_inside_python_when_a_program_exits():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout) == (0, "done\n"), ended.stderr
