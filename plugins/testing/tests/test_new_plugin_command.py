"""The tests in the root of the checkout install the result, and run it through the conformance suite."""

import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from toolhaft.cli import main


@pytest.fixture
def toolhaft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, arguments)


def test_the_name_reaches_the_metadata_and_the_package(toolhaft):
    assert toolhaft("new-plugin", "my-frame").exit_code == 0
    project = tomllib.loads(Path("toolhaft-my-frame/pyproject.toml").read_text())["project"]
    assert project["entry-points"]["toolhaft"] == {"my_frame": "toolhaft.integrations.my_frame:INTEGRATION"}
    assert Path("toolhaft-my-frame/src/toolhaft/integrations/my_frame/py.typed").exists()


@pytest.mark.parametrize("name", ["../up", "9lives", "class", "Big", "a b", "end_", ""])
def test_a_name_that_cannot_be_imported_is_refused(toolhaft, name):
    assert "NAME" in toolhaft("new-plugin", name).output
    assert not list(Path().glob("toolhaft-*"))


def test_nothing_is_overwritten(toolhaft):
    Path("notes.txt").touch()
    assert "not an empty folder" in toolhaft("new-plugin", "mine", "--folder", ".").output
    assert not Path("pyproject.toml").exists()
