"""Makes a virtual environment hold exactly what is asked for, with this checkout's distributions as fresh wheels."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version
from projects import ROOT, Project, closure, distributions, is_ours, project
from uv import find_uv_bin


def uv(*arguments: object, stdin: str = "") -> None:
    command = [find_uv_bin(), "--quiet", *map(str, arguments)]
    if status := subprocess.run(command, input=stdin, text=True, cwd=ROOT).returncode:
        raise SystemExit(status)


def read_requirements(path: Path) -> list[Requirement]:
    lines = (line.partition("#")[0].strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [Requirement(line) for line in lines if line]


def oldest_pins(subject: Project, scratch: Path) -> Path:
    """A constraints file with the lowest release of each third-party package that `subject` accepts."""
    pins = scratch / "oldest.txt"
    wanted = "\n".join(str(each) for each in subject.requirements() if not is_ours(each))
    lowest = ("--resolution=lowest-direct", "--no-deps", "--python", sys.executable)
    uv("pip", "compile", "-", *lowest, "--output-file", pins, stdin=wanted)
    return pins


def oldest_core(subject: Project, scratch: Path) -> Project:
    """The first tagged release of the core that `subject` accepts, or the checkout's if there is none."""
    tags = subprocess.check_output(["git", "tag", "--list", "core-v*"], cwd=ROOT, text=True).split()
    accepted = [each.specifier for each in subject.requirements() if each.name == "toolhaft"]
    versions = [version for each in accepted for version in each.filter(tag.removeprefix("core-v") for tag in tags)]
    if not versions:
        return project("core")
    archive = subprocess.check_output(["git", "archive", f"core-v{min(versions, key=Version)}", "core"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return Project.at(scratch / "core")


def install(venv: Path, requirements: list[Requirement], subject: Project | None, pins: str) -> None:
    if not (venv / "pyvenv.cfg").exists():
        uv("venv", "--python", sys.executable, venv)
    # First, so that an install that fails leaves no earlier build behind to be run.
    uv("pip", "uninstall", "--python", venv, *distributions())
    with tempfile.TemporaryDirectory() as folder:
        scratch, sources = Path(folder), dict(distributions())
        options: list[object] = ["--exact", "--no-sources", "--python", venv]
        if pins == "newest":
            options.append("--upgrade")
        elif subject and pins == "oldest":
            options += ["--constraints", oldest_pins(subject, scratch)]
            sources["toolhaft"] = oldest_core(subject, scratch)
        elif subject and (constraints := subject.folder / "constraints.txt").exists():
            options += ["--constraints", constraints]
        lines = [str(each) for each in requirements]
        for name in closure(requirements):
            # Naming the file leaves the resolver no other source for this name.
            lines.append(f"{name} @ {sources[name].build_wheel(scratch).as_uri()}")
        uv("pip", "install", *options, "--requirements", "-", stdin="\n".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venv", type=Path, help="made if it is missing")
    parser.add_argument("requirements", nargs="*", type=Requirement)
    parser.add_argument("-r", dest="file", type=Path, help="a file of more requirements")
    subjects = parser.add_mutually_exclusive_group()
    subjects.add_argument("--test", metavar="PROJECT", type=project, help="add this project and its test group")
    subjects.add_argument("--run", metavar="PROJECT", type=project, help="add this plugin and its run extra")
    parser.add_argument("--pins", choices=["pinned", "oldest", "newest"], default="pinned")
    args = parser.parse_intermixed_args()
    requirements = args.requirements + (read_requirements(args.file) if args.file else [])
    if args.test:
        requirements += args.test.test_requirements()
    if args.run:
        requirements.append(Requirement(f"{args.run.distribution}[run]"))
    install(args.venv.resolve(), requirements, args.test or args.run, args.pins)


if __name__ == "__main__":
    main()
