"""Finds the projects in this checkout: each folder with a pyproject.toml, named after the folder."""

import tomllib
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Project:
    """A distribution, or a folder of tests or examples that only lists what it needs."""

    folder: Path
    config: dict[str, Any]

    @classmethod
    def at(cls, folder: Path) -> "Project":
        return cls(folder, tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8")))

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self.config.get("project", {}))

    @property
    def distribution(self) -> str | None:
        return canonicalize_name(self.metadata["name"]) if self.metadata else None

    def requirements(self, extras: Iterable[str] = ()) -> list[Requirement]:
        optional = self.metadata.get("optional-dependencies", {})
        lines = [
            *self.metadata.get("dependencies", ()),
            *(line for extra in extras for line in optional.get(extra, ())),
        ]
        return [Requirement(line) for line in lines]

    def test_requirements(self) -> list[Requirement]:
        """The distribution itself, and its `test` dependency group."""
        group = self.config.get("dependency-groups", {}).get("test", ())
        return [Requirement(line) for line in (self.distribution, *group) if line]

    def build_wheel(self, into: Path) -> Path:
        # In this process, since an isolated build environment for each wheel would cost more than most tests.
        from hatchling.build import build_wheel

        with chdir(self.folder):
            return into / build_wheel(str(into))


def project_folders() -> dict[str, Path]:
    patterns = ("*/pyproject.toml", "plugins/*/pyproject.toml", "examples/*/pyproject.toml")
    folders = [path.parent for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    return {"root" if folder == ROOT / "tests" else folder.name: folder for folder in folders}


def project(name: str) -> Project:
    if name not in (folders := project_folders()):
        raise SystemExit(f"There is no project named {name!r}. The projects are: {', '.join(folders)}")
    return Project.at(folders[name])


@cache
def distributions() -> dict[str, Project]:
    found = map(Project.at, project_folders().values())
    return {each.distribution: each for each in found if each.distribution}


def is_ours(requirement: Requirement) -> bool:
    return canonicalize_name(requirement.name).startswith("toolhaft")


def closure(requirements: Iterable[Requirement]) -> dict[str, set[str]]:
    """The distributions of this checkout that `requirements` lead to, each with the extras that are asked of it."""
    needed: dict[str, set[str]] = {}
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name not in distributions():
            if is_ours(requirement):
                raise SystemExit(f"{name} is not in this checkout, and a package of that name on an index is not ours")
        elif name not in needed or not requirement.extras <= needed[name]:
            needed.setdefault(name, set()).update(requirement.extras)
            waiting += distributions()[name].requirements(requirement.extras)
    return needed
