import subprocess
import sys

PROGRAM = '''
import json, threading
from concurrent.futures import ThreadPoolExecutor
import dspy
from toolhaft import ToolContext, export_tools, tool, use_context

@tool
def whose(ctx: ToolContext) -> str:
    """Say who is calling."""
    return f"{ctx.tenant}/{ctx.user}"

def batch():
    [native] = export_tools([whose], "dspy")
    parallel = dspy.Parallel(num_threads=2, disable_progress_bar=True)
    [answer] = set(parallel([(native, {}), (native, {})]))
    return json.loads(answer)["error"]["kind"] if answer.startswith("{") else answer

def other_request():
    with use_context(tenant="other"):
        turn.wait()
        turn.wait()
        return batch()

turn = threading.Barrier(2, timeout=60)
with ThreadPoolExecutor(1) as pool:
    other = pool.submit(other_request)
    turn.wait()
    with use_context(tenant="acme"):
        with use_context(user="u1"):
            print(batch())
        print(batch())
    turn.wait()
    print(other.result())
print(batch())
'''


def test_a_block_that_began_before_the_import_is_carried_or_refused():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout.split() == ["acme/u1", "acme/None", "blocked", "None/None"], done.stderr
    assert "Import toolhaft.integrations.dspy before" in done.stderr


def test_the_settings_around_the_import_do_not_outlast_their_block():
    program = PROGRAM.partition("def other_request")[0] + (
        "with use_context(tenant='acme'):\n"
        "    with dspy.context(max_errors=77):\n"
        "        print(batch())\n"
        "    print(batch())\n"
        "print(dspy.settings.max_errors == 77)\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["acme/None", "blocked", "False"], done.stderr
