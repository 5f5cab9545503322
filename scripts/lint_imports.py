"""Runs import-linter over the `toolhaft` package as it is when every distribution is installed."""

import os
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from importlinter.cli import lint_imports
from projects import ROOT, distributions

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for each in distributions().values():
            with ZipFile(each.build_wheel(Path(folder))) as wheel:
                wheel.extractall(folder)
        sys.path.insert(0, folder)
        sys.exit(lint_imports(config_filename=os.fspath(ROOT / ".importlinter"), no_cache=True, no_logo=True))
