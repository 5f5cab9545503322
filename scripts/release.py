"""Checks, tests, builds and tags one distribution. It pushes and publishes nothing."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

from environment import uv
from packaging.version import Version
from projects import ROOT, Project, project
from wheels import wheel_problems

_TWINE = "twine==7.0.0"


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def changes(subject: Project, *, unreleased: bool = False) -> str:
    """The changelog's first section, which must be this version's, or "Unreleased" if that is allowed."""
    version, changelog = subject.metadata["version"], subject.folder / "CHANGELOG.md"
    headings = {version, "Unreleased"} if unreleased else {version}
    text = changelog.read_text(encoding="utf-8") if changelog.exists() else ""
    first = re.search(r"^## +(\S+).*\n((?:(?!## ).*\n?)*)", text, re.M)
    if not first or first[1] not in headings or not first[2].strip():
        sys.exit(f"{changelog.relative_to(ROOT)} must start with a section '## {version}' that says what changed")
    return first[2].strip()


def check_is_new(name: str, version: str) -> None:
    if git("status", "--porcelain"):
        sys.exit("There are uncommitted changes, which the tag would not hold. Commit or remove them.")
    for tag in git("tag", "--list", f"{name}-v*").split():
        if Version(tag.removeprefix(f"{name}-v")) >= Version(version):
            sys.exit(f"{tag} is released already. Raise the version above it.")


def build(subject: Project, into: Path) -> None:
    shutil.rmtree(into, ignore_errors=True)
    # uv makes the wheel from the sdist, which shows that the sdist is complete.
    uv("build", "--no-sources", "--no-create-gitignore", "--python", sys.executable, "--out-dir", into, subject.folder)
    uv("tool", "run", "--python", sys.executable, _TWINE, "check", "--strict", *into.iterdir())
    if problems := wheel_problems(next(into.glob("*.whl"))):
        sys.exit(f"The wheel cannot be released: {'; '.join(problems)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the distribution's folder, such as core or langgraph")
    parser.add_argument("--tagged", metavar="TAG", help="check and build a tag that exists, and make none")
    args = parser.parse_args()
    subject = project(args.name)
    if not (subject.distribution or "").startswith("toolhaft") or subject.folder.parent.name == "examples":
        sys.exit(f"{args.name} is not a distribution that is released")
    version = subject.metadata["version"]
    tag = f"{args.name}-v{version}"
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        sys.exit(f"The version must be X.Y.Z, not {version}")
    if args.tagged and args.tagged != tag:
        sys.exit(f"The tag is {args.tagged}, but this commit holds {tag}")
    if not args.tagged:
        check_is_new(args.name, version)
    notes = changes(subject)
    if subprocess.call([sys.executable, "-m", "tox", "run", "-e", f"{args.name},{args.name}-oldest"], cwd=ROOT):
        sys.exit("The tests failed, so nothing was built or tagged.")
    build(subject, ROOT / "dist" / args.name)
    if not args.tagged:
        git(
            "tag",
            "--annotate",
            tag,
            "--cleanup=whitespace",
            "--message",
            f"{subject.distribution} {version}\n\n{notes}",
        )
        print(f"Built dist/{args.name} and tagged {tag}. To publish it: git push origin {tag}")


if __name__ == "__main__":
    main()
