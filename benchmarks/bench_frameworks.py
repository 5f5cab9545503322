"""Runs each file of frameworks/ in its plugin's own environment, and prints one table."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Table, faster

ROOT = Path(__file__).resolve().parents[1]


def print_table(rows, failed=()) -> None:
    with Table("Frameworks") as table:
        for work, ours, peer, peer_name, times in rows:
            table.row(work, ours, peer, peer_name, faster(times) if times else None)
        for target in failed:
            table.skip(target, "its benchmark failed")


def measure(script: Path) -> list:
    target = script.stem
    venv = ROOT / ".venvs" / f"run-{target}"
    install = [ROOT / ".venvs/tools/bin/python", ROOT / "scripts/environment.py", venv, "--run", target]
    subprocess.run([*install, "toolhaft-flow", "toolhaft-testing"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.json")
        settings = {**os.environ, "TOOLHAFT_BENCH_ROWS": str(rows), "TOOLHAFT_HOME": folder}
        subprocess.run([venv / "bin/python", script], env=settings, check=True)
        return json.loads(rows.read_text(encoding="utf-8"))


def main(folder: str = "frameworks", show=print_table) -> None:
    scripts = ROOT / "benchmarks" / folder
    known = sorted(path.stem for path in scripts.glob("[!_]*.py"))
    if unknown := set(sys.argv[1:]) - set(known):
        raise SystemExit(f"no benchmark for {', '.join(sorted(unknown))}; there are: {', '.join(known)}")
    rows, failed = [], []
    for target in sys.argv[1:] or known:
        try:
            rows += measure(scripts / f"{target}.py")
        except subprocess.CalledProcessError:
            failed.append(target)
    show(rows, failed)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
