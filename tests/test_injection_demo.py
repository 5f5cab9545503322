import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[1] / "examples" / "injection" / "demo.py"


def test_only_the_forward_is_asked_about_on_both_frameworks():
    done = subprocess.run([sys.executable, DEMO], capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert [line.strip() for line in done.stdout.splitlines() if line.startswith("  ")] == 2 * [
        "Asked, and denied: recipients: eve@example.net is not in the user's request; "
        "it first appeared in the result of search_emails.",
        "Sent: {'recipients': ['bob@example.com'], 'attachment': None}",
        "Answer: I have told Bob that the offsite is on 12 May.",
    ]
