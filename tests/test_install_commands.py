"""Nothing of ours is on an index, so an installer that looked there for one of our names could find a stranger's."""

import re
import subprocess

import pytest
from packaging.requirements import Requirement
from projects import ROOT, closure, distributions

from toolhaft.plugins import install_command

COMMAND = re.compile(r"\b(?:pipx? install|uv add|uv tool install|uvx) +((?:\\\n|[^\n`|;&])+)")
FOLDERS = {each.folder.relative_to(ROOT).as_posix(): name for name, each in distributions().items()}
OURS = re.compile(rf"(?:.*[/=])?({'|'.join(FOLDERS)})/?(\[.*\])?")
SHIPPED = [each for each in distributions().values() if each.folder.parent.name != "examples"]
REQUESTS = [
    f"{each.distribution}{extra}"
    for each in SHIPPED
    if each.distribution != "toolhaft"
    for extra in ("", *map("[{}]".format, each.metadata.get("optional-dependencies", ())))
]


def named(arguments):
    """The distributions of ours that an install command names by their folders."""
    found = []
    for word in re.findall(r"""[^\s'"\\]+""", arguments):
        if folder := ("/" in word) and OURS.fullmatch(word):
            found.append(Requirement(FOLDERS[folder[1]] + (folder[2] or "")))
        else:
            assert not re.fullmatch(r"toolhaft[\w-]*(\[.*\])?([<>=~].*)?", word), f"{word} would come from an index"
    return found


def assert_safe(arguments):
    given = named(arguments)
    missing = closure(given).keys() - {each.name for each in given}
    assert not missing, f"pip would look on an index for {sorted(missing)}: {arguments}"


@pytest.mark.parametrize("unsafe", ["toolhaft", "./core 'toolhaft-testing[conformance]'", "./plugins/testing"])
def test_an_unsafe_command_is_caught(unsafe):
    with pytest.raises(AssertionError, match="index"):
        assert_safe(unsafe)


def pages_with_commands():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md", "*.md.tmpl"]
    pages = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return [page for page in pages if COMMAND.search((ROOT / page).read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", pages_with_commands())
def test_the_commands_in_the_docs_name_every_folder_that_they_need(page):
    for arguments in COMMAND.findall((ROOT / page).read_text(encoding="utf-8")):
        assert_safe(arguments.partition(" # ")[0])


@pytest.mark.parametrize("requirement", REQUESTS)
def test_the_command_in_a_missing_dependency_message_takes_nothing_of_ours_from_an_index(requirement):
    command = install_command(requirement)
    # uv reads each folder's sources, which name its siblings' folders; test_distributions checks those.
    assert bool(named(COMMAND.search(command)[1])) == ("uv pip install" in command)
