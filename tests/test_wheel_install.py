"""The core and one framework's plugin, installed from wheels outside the checkout."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name
from projects import ROOT, Project, distributions

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(scope="module")
def place(new_place):
    place = new_place()
    pins = ROOT / "plugins" / "langgraph" / "constraints.txt"
    place.install("toolhaft-langgraph[run]", "toolhaft-testing", options=("--constraints", pins))
    return place


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("y\n", "Refunded 249.00 on A1001."),
        ("n\n", '"kind": "denied"'),
        ('e\n{"order_id": "A1001", "amount": "40", "reason": "A dent."}\n', "Refunded 40 on A1001."),
    ],
)
def test_the_support_desk_asks_and_follows_the_answer(place, typed, read):
    done = place.refund("langgraph", typed)
    assert "The model is scripted" in done.stderr
    assert done.stderr.count("Approval needed: refund") == 1
    assert read in done.stdout


def test_no_other_framework_comes_along(place):
    installed = {canonicalize_name(each["name"]) for each in json.loads(place.uv("list", "--format", "json").stdout)}
    others = [each for name, each in distributions().items() if name not in installed]
    frameworks = [each for each in others if (each.folder / "src" / "toolhaft" / "integrations").is_dir()]
    # A framework's plugin lists its framework first, after Toolhaft's own.
    names = {next(r.name for r in each.requirements() if not r.name.startswith("toolhaft")) for each in frameworks}
    assert not installed & names
    ours = {name for name in installed if name.startswith("toolhaft")}
    assert ours == {"toolhaft", "toolhaft-langchain", "toolhaft-langgraph", "toolhaft-testing"}
    assert place.toolhaft("doctor").stdout == "No problems found.\n"


def test_what_is_not_installed_is_named_with_its_install_command(place):
    assert "./plugins/strands" in place.refund("strands", status=1).stderr
    options = ("--framework", "langgraph", "--script", "script.json", "--max-history", "4000")
    assert "pip install ./core ./compression" in place.toolhaft("run", "tools.py", "Hi.", *options, status=1).stderr


@pytest.mark.parametrize("checker", [("mypy", "--strict", "--python-executable"), ("pyright", "--pythonpath")])
def test_a_users_program_type_checks(place, checker, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # or it asks an index for its newest version
    shutil.copy(SAMPLES / "typed_user.py", place.folder)
    place.run(sys.executable, "-m", *checker, place.python, "typed_user.py")


def test_each_hook_reaches_a_third_partys_plugin(place):
    place.uv("install", Project.at(SAMPLES / "every_hook").build_wheel(place.folder))
    place.run(place.python, "-I", SAMPLES / "call_every_hook.py")
    assert place.toolhaft("every").stdout == "a command\n"


def test_removing_a_plugin_leaves_the_rest_working(place, wheels):
    place.uv("uninstall", "toolhaft-langgraph")
    try:
        assert "no plugin named 'langgraph'" in place.refund("langgraph", status=1).stderr
        place.run(
            place.python, "-c", "import toolhaft as t; assert t.export_tools(t.load_tools('tools.py'), 'langchain')"
        )
    finally:
        place.uv("install", "--no-deps", wheels["toolhaft-langgraph"])
