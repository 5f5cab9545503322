"""What each of our wheels must hold, and must not."""

from pathlib import Path, PurePosixPath
from zipfile import ZipFile

_CORE_INIT = "toolhaft/__init__.py"


def code_files(wheel: Path) -> set[str]:
    with ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def wheel_problems(wheel: Path) -> list[str]:
    files = code_files(wheel)
    is_core = wheel.name.startswith("toolhaft-")
    shared = {"toolhaft/integrations/__init__.py", *([] if is_core else [_CORE_INIT, "toolhaft/py.typed"])}
    problems = [f"it ships {name}, which would break other distributions" for name in sorted(files & shared)]
    problems += [f"{name} is outside the namespace" for name in sorted(files) if not name.startswith("toolhaft/")]
    if is_core and _CORE_INIT not in files:
        problems.append(f"it lacks {_CORE_INIT}")
    if not any(PurePosixPath(name).name == "py.typed" for name in files):
        problems.append("it lacks py.typed")
    with ZipFile(wheel) as archive:
        if not any(name.endswith(".dist-info/licenses/LICENSE") for name in archive.namelist()):
            problems.append("it lacks LICENSE")
    return problems
