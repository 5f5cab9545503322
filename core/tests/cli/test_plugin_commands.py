import json
import subprocess
import sys

GREETER = """
import click
from toolhaft import ConfigError, hookimpl
from toolhaft.cli import echo

@hookimpl
def register_commands(cli):
    @cli.command()
    @click.argument("name")
    def greeter(name):
        if name == "nobody":
            raise ConfigError("name somebody")
        echo(f"hello {name}")
"""
BROKEN = "raise RuntimeError('imported')"


def test_a_plugin_adds_a_command_beside_a_broken_one(toolhaft, install):
    install("greeter", GREETER, groups=["toolhaft.commands"])
    install("shaky", BROKEN, groups=["toolhaft.commands"])
    assert toolhaft("greeter", "ann")[:2] == (0, "hello ann\n")
    assert toolhaft("greeter", "nobody").error == "error: name somebody"
    assert "'shaky' failed to load" in toolhaft("shaky").error


def test_help_and_plugins_import_no_plugin_and_nothing_heavy(install):
    install("shaky", BROKEN, groups=["toolhaft", "toolhaft.commands"])
    for argument in ("--help", "plugins"):
        command = [sys.executable, "-X", "importtime", "-m", "toolhaft.cli", argument]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "shaky" in done.stdout
        assert not {"shaky", "pydantic", "asyncio"} & set(done.stderr.split())


def test_plugins_shows_one_made_for_another_core(toolhaft, install):
    install("future", requires=["toolhaft>=99"], groups=["toolhaft"])
    listed = {each["name"]: each for each in json.loads(toolhaft("plugins", "--json").out)}
    assert "toolhaft>=99" in listed["future"]["problem"]


def problems(toolhaft):
    ran = toolhaft("doctor", "--json")
    assert ran.code == 1
    return {each["subject"]: (each["problem"], each["fix"]) for each in json.loads(ran.out)}


def test_doctor_is_content_with_a_sound_plugin(toolhaft, install):
    install("wire", version="1.5")
    install("sound", requires=["toolhaft", "wire>=1,<2", "absent; extra == 'more'"], groups=["toolhaft"])
    assert toolhaft("doctor")[:2] == (0, "No problems found.\n")


def test_doctor_gives_each_problem_its_fix(toolhaft, install):
    install("wire", version="1.5")
    install("shaky", BROKEN, groups=["toolhaft"])
    install("future", requires=["toolhaft>=99"], groups=["toolhaft"])
    install("behind", requires=["wire>=2"], groups=["toolhaft"])
    install("content", requires=["wire>1"], groups=["toolhaft"])
    install("lonely", requires=["toolhaft-compression-x"], groups=["toolhaft"])
    found = problems(toolhaft)
    assert found.keys() == {"shaky", "future", "behind", "lonely"}
    assert "RuntimeError: imported" in found["shaky"][0]
    assert "upgrade the older" in found["future"][1]
    assert found["behind"] == ("behind needs wire>=2, and 1.5 is installed", "run: pip install 'wire>=2'")
    assert "checkout" in found["lonely"][1]
    assert "from where you got lonely" in found["lonely"][1]


def test_doctor_finds_frameworks_that_cannot_share_an_environment(toolhaft, install):
    install("wire", version="1.5")
    install("oldframe", requires=["wire~=1.4"])
    install("newframe", requires=["wire>=2.2,<3; extra == 'client'"])
    install("old", requires=["oldframe"], groups=["toolhaft"])
    install("new", requires=["newframe[client]"], groups=["toolhaft"])
    problem, fix = problems(toolhaft)["new"]
    assert "conflicts with old" in problem
    assert "oldframe needs wire~=1.4" in problem
    assert "separate virtual environments" in fix


def test_doctor_checks_the_store(toolhaft, monkeypatch):
    monkeypatch.setenv("TOOLHAFT_STORE", "tools.py")
    assert "store" in problems(toolhaft)
