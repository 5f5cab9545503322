import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from projects import ROOT, closure, distributions

from toolhaft.testing.telemetry import SWITCHES

# Installers need the machine's proxy, which the switches would bypass.
QUIET = {name: value for name, value in SWITCHES.items() if name.lower() != "no_proxy"}


@dataclass
class Place:
    """A folder outside the checkout, with a virtual environment that starts empty."""

    folder: Path
    wheels: dict[str, Path]

    def __post_init__(self):
        assert ROOT not in self.folder.parents
        self.python = self.folder / "venv" / "bin" / "python"
        self.run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, "venv")

    def run(self, *command, typed="", status=0):
        env = (
            os.environ | QUIET | {"TOOLHAFT_HOME": str(self.folder / "home"), "VIRTUAL_ENV": str(self.folder / "venv")}
        )
        done = subprocess.run(command, cwd=self.folder, env=env, input=typed, text=True, capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def uv(self, command, *arguments):
        return self.run(sys.executable, "-m", "uv", "pip", command, "--python", self.python, *arguments)

    def install(self, *requirements, options=()):
        """Install distributions of ours, and those of ours that they need, from their wheels."""
        files = [f"{name} @ {self.wheels[name].as_uri()}" for name in closure(map(Requirement, requirements))]
        self.uv("install", *requirements, *files, *options)

    def pip(self, *arguments):
        return self.run(sys.executable, "-m", "pip", "--python", self.python, *arguments)

    def toolhaft(self, *arguments, **options):
        return self.run(self.python.with_name("toolhaft"), *arguments, **options)

    def refund(self, framework, typed="y\n", flags=(), **options):
        """Take a copy of the example support desk through a framework."""
        for name in ("tools.py", "script.json", "policy.yaml"):
            (self.folder / name).write_bytes((ROOT / "examples" / "support_desk" / name).read_bytes())
        arguments = ("run", "tools.py", "Refund A1001.", "--framework", framework, "--script", "script.json")
        return self.toolhaft(*arguments, *flags, typed=typed, **options)


@pytest.fixture(scope="session")
def new_place(tmp_path_factory, wheels):
    return lambda: Place(tmp_path_factory.mktemp("place"), wheels)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    return {name: each.build_wheel(folder) for name, each in distributions().items()}
