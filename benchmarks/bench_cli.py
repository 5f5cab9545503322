"""Each command from process start to exit, beside the same job in llm, another pluggy and click program."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import Table, faster, medians

from toolhaft import Executor, StoreApproval, load_tools

FUNCTION = 'def tool_{0}(order_id: str, amount: float = 0) -> str:\n    """Refund an order."""\n    return order_id\n'


def command(program: str, *arguments: str) -> Callable[[], object]:
    line = [Path(sys.executable).with_name(program), *arguments]
    return lambda: subprocess.run(line, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def write_tools(count: int) -> tuple[str, str]:
    functions = [FUNCTION.format(number) for number in range(count)]
    Path(f"ours{count}.py").write_text("\n@tool\n".join(["from toolhaft import tool", *functions]))
    Path(f"plain{count}.py").write_text("\n".join(functions))
    return f"ours{count}.py", f"plain{count}.py"


with tempfile.TemporaryDirectory() as folder, Table("Command line") as table:
    os.chdir(folder)
    os.environ.update(TOOLHAFT_HOME=folder, TOOLHAFT_STORE="store.db", LLM_USER_PATH=folder)
    pairs = {"--help": (["--help"], ["--help"]), "plugins": (["plugins"], ["plugins"])}
    for count in (1, 1000):
        ours, plain = write_tools(count)
        pairs[f"tools --json, {count}"] = (["tools", ours, "--json"], ["tools", "list", "--functions", plain, "--json"])
    for work, (our_line, peer_line) in pairs.items():
        ours_time, peer_time = medians(command("toolhaft", *our_line), command("llm", *peer_line), rounds=5)
        table.row(work, ours_time, peer_time, "llm", faster(2))

    executor, spec = Executor(StoreApproval()), load_tools("ours1.py")["tool_0"].replace(confirm=True)
    for number in range(1000):
        executor.run_sync(spec, {"order_id": f"A{number}"})
    alone = {
        "call": ["call", "ours1.py", "tool_0", '{"order_id": "A1"}'],
        "approvals list, 1000 pending": ["approvals", "list"],
        "doctor": ["doctor"],
    }
    for work, line in alone.items():
        table.row(work, *medians(command("toolhaft", *line), rounds=5))
