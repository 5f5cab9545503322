"""The checks behind `toolhaft doctor`. Conflicts are read from installed metadata, so no list of them can go stale."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import NamedTuple

from importlib_metadata import PackageNotFoundError, entry_points, requires, version
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from toolhaft.cli.failures import describe
from toolhaft.errors import ToolhaftError
from toolhaft.plugins import install_command, plugin_hooks
from toolhaft.store import open_store

_GROUPS = ("toolhaft", "toolhaft.sources", "toolhaft.commands", "toolhaft.stores")


class Problem(NamedTuple):
    subject: str
    problem: str
    fix: str


class _Need(NamedTuple):
    """A requirement of `package`, which is the plugin distribution `root` or something that it depends on."""

    root: str
    package: str
    requirement: Requirement

    def __str__(self) -> str:
        return f"{self.package} needs {self.requirement.name}{self.requirement.specifier}"


def find_problems() -> list[Problem]:
    points = [(point, point.dist.name) for group in _GROUPS for point in entry_points(group=group) if point.dist]
    problems = list(_version_problems({owner for _, owner in points}))
    for point, owner in points:
        # One report a distribution: a plugin with a wrong version would fail to load for that reason too.
        if all(problem.subject != owner for problem in problems):
            try:
                with redirect_stdout(sys.stderr):
                    plugin_hooks(point.name, point.group)
            except ToolhaftError as error:
                fix = f"reinstall {owner} from where you got it, or run: pip uninstall {owner}"
                problems.append(Problem(owner, describe(error), fix))
    try:
        open_store().requests(limit=1)
    except ToolhaftError as error:
        problems.append(Problem("store", describe(error), "point TOOLHAFT_STORE or TOOLHAFT_HOME at a working store"))
    return problems


def _version_problems(roots: set[str]) -> Iterator[Problem]:
    needs: dict[str, list[_Need]] = defaultdict(list)
    for root in sorted(roots):
        for need in _needs(root):
            needs[canonicalize_name(need.requirement.name)].append(need)
    for name, wanted in needs.items():
        present = _installed(name)
        unmet = [need for need in wanted if not (present and need.requirement.specifier.contains(present, True))]
        for need in unmet:
            found = f"{present} is installed" if present else "it is not installed"
            rival = next((other for other in wanted if other.root != need.root and _exclusive(need, other)), None)
            if name == "toolhaft":
                fix = f"upgrade the older of toolhaft and {need.package}, from where you got it"
                yield Problem(need.root, f"{need}, and {found}", fix)
            elif rival:
                fix = f"keep {need.root} and {rival.root} in separate virtual environments"
                yield Problem(need.root, f"conflicts with {rival.root}: {need}, {rival}, and {found}", fix)
            elif name.startswith("toolhaft-"):
                fix = f"get it from where you got {need.package}. If it is Toolhaft's own, {install_command(name)}"
                yield Problem(need.root, f"{need}, and {found}", fix)
            else:
                yield Problem(need.root, f"{need}, and {found}", install_command(f"{name}{need.requirement.specifier}"))


def _installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _needs(root: str) -> Iterator[_Need]:
    seen: set[tuple[str, str]] = set()
    waiting: list[tuple[str, str]] = [(canonicalize_name(root), "")]
    while waiting:
        name, extra = visit = waiting.pop()
        if visit in seen or not _installed(name):
            continue
        seen.add(visit)
        for line in requires(name) or ():
            try:
                requirement = Requirement(line)
            except InvalidRequirement:  # some old packages have metadata that installers tolerate
                continue
            if requirement.marker.evaluate({"extra": extra}) if requirement.marker else not extra:
                yield _Need(root, name, requirement)
                # The core's own needs are reported once, under the core.
                if (needed := canonicalize_name(requirement.name)) != "toolhaft":
                    waiting += [(needed, each) for each in ("", *requirement.extras)]


def _exclusive(one: _Need, other: _Need) -> bool:
    """Whether no version suits both. If one does, so does a bound that they name, or a version just above it."""
    both = one.requirement.specifier & other.requirement.specifier
    bounds = [Version(each.version.removesuffix(".*")).base_version for each in both if each.operator != "==="]
    return not any(both.filter(["0", *bounds, *(f"{bound}.0.0.1" for bound in bounds)]))
