"""Installs from a git URL, and runs the main job on the plugin that `toolhaft new-plugin` writes."""

import shutil
import subprocess
import sys

import pytest
from projects import ROOT, Project

FOLDERS = ("core", "plugins/testing")


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    """The work tree's files in a repository of their own, so that uncommitted changes are tested too."""
    repository = tmp_path_factory.mktemp("repository")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, repository / folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit --no-gpg-sign -m Test"):
        subprocess.run(["git", *command.split()], cwd=repository, check=True, capture_output=True)
    return [f"git+{repository.as_uri()}#subdirectory={folder}" for folder in FOLDERS]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_git_install_runs_the_support_desk(new_place, urls, installer):
    place = new_place()
    getattr(place, installer)("install", "--no-compile", *urls)
    place.toolhaft("new-plugin", "acme")
    place.uv("install", Project.at(place.folder / "toolhaft-acme").build_wheel(place.folder))
    assert "Refunded 249.00 on A1001." in place.refund("acme").stdout


def test_a_new_plugin_passes_the_conformance_suite_and_the_linters(new_place):
    place = new_place()
    place.install("toolhaft-testing")
    place.toolhaft("new-plugin", "acme-agents", "--folder", "acme")
    place.install("toolhaft-testing[conformance]", options=("--editable", "acme"))
    assert " passed" in place.run(place.python, "-m", "pytest", "acme").stdout
    place.run(place.python, ROOT / "scripts" / "run_examples.py", "acme/README.md")
    place.run(sys.executable, "-m", "ruff", "check", "--config", ROOT / "ruff.toml", "acme")
    mypy = ("mypy", "--strict", "--python-executable", place.python, "-p", "toolhaft.integrations.acme_agents")
    place.run(sys.executable, "-m", *mypy)
