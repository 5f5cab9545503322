"""A throwaway PostgreSQL server on loopback, and PgBouncer in front of it."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from toolhaft.testing.ports import free_port


def find_postgres() -> Path | None:
    """The folder of the server's programs. Debian keeps them off PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(initdb).resolve().parent if initdb else None


def find_pgbouncer() -> str | None:
    """PgBouncer's program. Debian keeps it off most users' PATH."""
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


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

    def new_database(self, encoding: str = "UTF8") -> str:
        """The URL of a new, empty database."""
        self._schemas += 1
        url = f"postgresql://toolhaft:{self.password}@127.0.0.1:{self.port}"
        create = f"CREATE DATABASE test{self._schemas} ENCODING '{encoding}' TEMPLATE template0 LOCALE 'C'"
        self._run("psql", "-X", "-c", create, f"{url}/postgres")
        return f"{url}/test{self._schemas}"

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Inside the block the server answers nothing, though its host still accepts connections and data."""
        stopped = [int((self._folder / "data" / "postmaster.pid").read_text().split()[0])]
        os.kill(stopped[0], signal.SIGSTOP)
        try:
            stopped += map(int, subprocess.check_output(["pgrep", "-P", str(stopped[0])]).split())
            _signal_all(stopped, signal.SIGSTOP)
            yield
        finally:
            _signal_all(stopped, signal.SIGCONT)

    @contextmanager
    def pooled(self) -> Iterator[str]:
        """The URL of a new database behind PgBouncer in transaction mode, whose few sessions serve clients in turn."""
        if (program := find_pgbouncer()) is None:
            raise FileNotFoundError("PgBouncer is not installed; get pgbouncer from Debian")
        url, port = self.new_database(), free_port()
        (self._folder / "users").write_text(f'"toolhaft" "{self.password}"\n')
        (self._folder / f"{port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", f"{port}.ini"], cwd=self._folder, user=self._user) as pooler:
            try:
                _wait_for_port(port)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            check=True,
            env={"PATH": os.defpath},
            stdout=subprocess.DEVNULL,
        )


def _signal_all(processes: list[int], number: int) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def _wait_for_port(port: int) -> None:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise TimeoutError(f"PgBouncer did not open port {port}")
