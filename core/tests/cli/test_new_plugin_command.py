"""The tests in the root of the checkout install the result, and run it through the conformance suite."""

import tomllib
from pathlib import Path

import pytest


def test_the_name_reaches_the_metadata_and_the_package(toolhaft):
    assert toolhaft("new-plugin", "my-frame").code == 0
    project = tomllib.loads(Path("toolhaft-my-frame/pyproject.toml").read_text())["project"]
    assert project["entry-points"]["toolhaft"] == {"my_frame": "toolhaft.integrations.my_frame:INTEGRATION"}
    assert Path("toolhaft-my-frame/src/toolhaft/integrations/my_frame/py.typed").exists()


@pytest.mark.parametrize("name", ["../up", "9lives", "class", "Big", "a b", "end_", ""])
def test_a_name_that_cannot_be_imported_is_refused(toolhaft, name):
    assert "NAME" in toolhaft("new-plugin", name).error
    assert not list(Path().glob("toolhaft-*"))


def test_nothing_is_overwritten(toolhaft):
    assert "not an empty folder" in toolhaft("new-plugin", "mine", "--folder", ".").error
    assert not Path("pyproject.toml").exists()
