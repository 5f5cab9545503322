"""The other process: it loads a plugin's test class, and resumes the paused run described on standard input."""

from __future__ import annotations

import json
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from toolhaft.testing.conformance.base import ANSWER
from toolhaft.testing.conformance.desk import Desk
from toolhaft.testing.network import loopback_only


def main() -> None:
    job = json.load(sys.stdin)
    with loopback_only() as refused:
        spec = spec_from_file_location(*job["module"])
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        checks = getattr(module, job["class"])()
        checks.folder = Path(job["folder"])
        checks.desk = Desk(checks.folder)
        answer = checks.go_on(job["url"], job["state"])
    if refused:
        sys.exit(f"the resumed run tried to reach {refused}")
    if str(answer).strip() != ANSWER:
        sys.exit(f"the resumed run gave {answer!r} in place of the model's answer")


if __name__ == "__main__":
    main()
