"""Gives tox one environment for each project in the checkout, so that a new plugin needs no edit here."""

import sys
from pathlib import Path

from tox.config.loader.memory import MemoryLoader
from tox.config.sets import ConfigSet, EnvConfigSet
from tox.config.types import EnvList
from tox.plugin import impl
from tox.session.state import State

sys.path.insert(0, str(Path(__file__).parent / "scripts"))
from projects import ROOT, project_folders

FOLDERS = project_folders()
OTHER_PYTHONS = ["core-py312", "core-py313"]


@impl
def tox_extend_envs() -> list[str]:
    return [f"{name}-{pins}" for name in FOLDERS for pins in ("oldest", "newest")]


@impl
def tox_add_core_config(core_conf: ConfigSet, state: State) -> None:
    core_conf.loaders.insert(0, MemoryLoader(env_list=EnvList(["lint", *FOLDERS, *OTHER_PYTHONS])))


@impl
def tox_add_env_config(env_conf: EnvConfigSet, state: State) -> None:
    name, _, variant = env_conf.name.partition("-")
    folder = FOLDERS.get(name, ROOT)
    constants = {
        "project": name,
        "folder": folder,
        "pins": variant if variant in ("oldest", "newest") else "pinned",
        "tools": Path(sys.executable).parent,
    }
    for key, value in constants.items():
        env_conf.add_constant(key, "set by toxfile.py", value)
