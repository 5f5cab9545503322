"""Installs from a git URL or wheels, and runs the main job on the plugin that `toolhaft new-plugin` writes."""

import shutil
import subprocess
import sys

import pytest
from projects import ROOT, Project

PLUGINS = ("testing", "policy", "toolbox", "flow", "mcp", "inbox")
FOLDERS = ("core", "openapi", *(f"plugins/{name}" for name in PLUGINS))


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    """The work tree's files in a repository of their own, so that uncommitted changes are tested too."""
    repository = tmp_path_factory.mktemp("repository")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, repository / folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for command in ("init", "add .", "-c user.name=Test -c user.email=test@example.com commit --no-gpg-sign -m Test"):
        subprocess.run(["git", *command.split()], cwd=repository, check=True, capture_output=True)
    return [f"git+{repository.as_uri()}#subdirectory={folder}" for folder in FOLDERS]


@pytest.mark.parametrize("installer", ["pip", "uv", "wheels"])
def test_an_install_outside_the_checkout_runs_the_support_desk_under_its_policy(new_place, urls, installer):
    place = new_place()
    if installer == "wheels":
        place.install(*(f"toolhaft-{name}" for name in PLUGINS))
    else:
        getattr(place, installer)("install", "--no-compile", *urls)
    place.toolhaft("new-plugin", "acme")
    place.uv("install", Project.at(place.folder / "toolhaft-acme").build_wheel(place.folder))

    done = place.refund("acme", flags=("--policy", "policy.yaml", "--role", "support"))
    assert "Refunded 249.00 on A1001." in done.stdout
    assert "A voucher may be for at most 20." in done.stderr
    assert "[redacted email]" in done.stderr and "ann@example.org" not in done.stderr
    assert place.toolhaft("doctor").stdout == "No problems found.\n"
    place.run(place.python, "-c", "import toolhaft.toolbox")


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
