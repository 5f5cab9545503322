"""npm packages for tests of programs that are written in JavaScript."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

import pytest

from toolhaft.testing.services import unavailable

_QUIETLY = ("--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier")


def npm_install(folder: Path, *packages: str) -> None:
    """Install `packages`, or those of the folder's package.json, without running their scripts.

    Without Node the test is skipped, or fails if TOOLHAFT_REQUIRE_SERVICES is set.
    """
    if not (shutil.which("node") and (npm := shutil.which("npm"))):
        unavailable("Node and npm are not installed")
    command = [npm, "install", "--prefix", str(folder), "--ignore-scripts", "--prefer-offline", *_QUIETLY, *packages]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        pytest.fail(f"npm could not install into {folder}:\n{done.stderr}")
