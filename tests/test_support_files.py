"""What each framework plugin's tests/support.toml commits it to."""

import re

import pytest
from packaging.version import Version
from projects import Project, is_ours, project_folders

from toolhaft.testing.support import read_support

FRAMEWORKS = {
    name: folder
    for name, folder in project_folders().items()
    if (suite := folder / "tests" / "test_conformance.py").exists() and re.search(r"\bConformance\b", suite.read_text())
}
RELIES_ON_INTERNALS = re.compile(
    r"wrap_member\b|with_methods\(|f_locals|f_code|\b(?!self\b|cls\b)\w+\._(?!asdict|replace)[a-z]|import .*\b_[a-z]"
)
each_framework = pytest.mark.parametrize("folder", FRAMEWORKS.values(), ids=FRAMEWORKS)


@each_framework
def test_the_suite_runs_on_a_user_built_agent(folder):
    assert "UserBuiltConformance" in (folder / "tests" / "test_conformance.py").read_text()
    assert (folder / "tests" / "user_agent.py").exists()


def stops_at_its_minor(requirement, pinned):
    """It accepts the tested release, and not the next minor version."""
    tested = Version(pinned)
    return tested in requirement.specifier and f"{tested.major}.{tested.minor + 1}" not in requirement.specifier


@each_framework
def test_a_plugin_that_relies_on_internals_says_so_and_stops_at_the_tested_minor(folder):
    internals = read_support(folder / "tests" / "support.toml").internals
    assert internals or not any(RELIES_ON_INTERNALS.search(path.read_text()) for path in folder.glob("src/**/*.py"))
    if internals:
        pins = dict(re.findall(r"^([\w.-]+)\S*==(\S+)", (folder / "constraints.txt").read_text(), re.MULTILINE))
        others = [each for each in Project.at(folder).requirements() if not is_ours(each) and each.name in pins]
        assert any(stops_at_its_minor(each, pins[each.name]) for each in others), others


@each_framework
def test_an_error_names_the_range_that_the_plugin_accepts(folder):
    source = "".join(path.read_text() for path in folder.glob("src/**/*.py"))
    accepted = {each.name: each.specifier for each in Project.at(folder).requirements()}
    for name, specifier in re.findall(r"([a-z][\w-]+)(>=[\d.]+,<[\d.]*\d)", source):
        assert accepted.get(name, specifier) == specifier, name


@each_framework
def test_the_executor_says_whether_a_tool_may_ask(folder):
    assert [path.name for path in folder.glob("src/**/*.py") if re.search(r"spec\.confirm", path.read_text())] == []
