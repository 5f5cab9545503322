"""A throwaway PostgreSQL server on loopback."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from toolhaft.testing.ports import free_port


def find_postgres() -> Path | None:
    """The folder of the server's programs. Debian keeps them off PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


class PostgresServer:
    """Runs in a temporary folder for the length of a `with` block. Its one user is `toolhaft`.

    Without `fsync` it still survives its own crash, though not the machine's, and is far quicker to recover.
    """

    password = "only-for-tests"

    def __init__(self, *, fsync: bool = False) -> None:
        if (programs := find_postgres()) is None:
            raise FileNotFoundError("PostgreSQL is not installed; get postgresql from Debian or conda-forge")
        self._programs = programs
        self._fsync = fsync
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self._schemas = 0

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="toolhaft-postgres-"))
        (self._folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(self._folder, self._user)
        self.port = free_port()
        self._run(
            "initdb", "-D", "data", "-U", "toolhaft", "--pwfile=password", "-A", "scram-sha-256", "-N", "-E", "UTF8"
        )
        self.start()
        return self

    def __exit__(self, *raised: object) -> None:
        if (self._folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -c fsync={self._fsync} -c unix_socket_directories="
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self) -> None:
        """Stop at once, with no checkpoint, so that `start` has to recover."""
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def new_schema(self) -> str:
        """A URL that sees only a new, empty schema."""
        self._schemas += 1
        url = f"postgresql://toolhaft:{self.password}@127.0.0.1:{self.port}/postgres"
        self._run("psql", "-X", "-c", f"CREATE SCHEMA test{self._schemas}", url)
        return f"{url}?options=-csearch_path%3Dtest{self._schemas}"

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            check=True,
            env={"PATH": os.defpath},
            stdout=subprocess.DEVNULL,
        )
