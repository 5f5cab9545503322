"""What every distribution in the checkout must hold."""

from collections import Counter
from zipfile import ZipFile

import pytest
from environment import read_requirements
from packaging.requirements import Requirement
from projects import ROOT, closure, distributions, is_ours
from release import changes
from wheels import code_files, wheel_problems

OURS = {name: each for name, each in distributions().items() if each.folder.parent.name != "examples"}
each_distribution = pytest.mark.parametrize("project", OURS.values(), ids=OURS)


@each_distribution
def test_the_wheel_is_fit_to_release(project, wheels):
    assert wheel_problems(wheels[project.distribution]) == []


@pytest.mark.parametrize("name", ["toolhaft/__init__.py", "toolhaft/integrations/__init__.py"])
def test_a_wheel_that_claims_the_namespace_is_caught(name, tmp_path):
    with ZipFile(tmp_path / "toolhaft_x-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(name, "")
    assert any(name in problem for problem in wheel_problems(tmp_path / "toolhaft_x-1-py3-none-any.whl"))


def test_no_two_wheels_ship_one_file(wheels):
    counts = Counter(name for wheel in wheels.values() for name in code_files(wheel))
    assert [name for name, count in counts.items() if count > 1] == []


@each_distribution
def test_the_changelog_and_licence_are_current(project):
    assert changes(project, unreleased=True)
    assert (project.folder / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


@each_distribution
def test_siblings_have_a_closed_range_and_a_source_in_the_checkout(project):
    requirements = project.requirements(project.metadata.get("optional-dependencies", ()))
    assert project.distribution == "toolhaft" or "toolhaft" in {each.name for each in requirements}
    sources = project.config.get("tool", {}).get("uv", {}).get("sources", {})
    for sibling in filter(is_ours, requirements):
        assert sibling.name == project.distribution or {">=", "<"} <= {each.operator for each in sibling.specifier}
    for sibling in filter(is_ours, requirements + project.test_requirements()):
        if sibling.name != project.distribution:
            # Without a source, `uv sync` would look for the name on an index.
            assert (project.folder / sources[sibling.name]["path"]).resolve() == OURS[sibling.name].folder


@each_distribution
def test_constraints_are_plain_pins(project):
    for pin in read_requirements(project.folder / "constraints.txt"):
        assert [each.operator for each in pin.specifier] == ["=="]
        assert not is_ours(pin)


def test_a_test_environment_refuses_a_name_of_ours_that_the_checkout_lacks():
    with pytest.raises(SystemExit, match="toolhaft-nonesuch is not in this checkout"):
        closure([Requirement("Toolhaft_Nonesuch")])
