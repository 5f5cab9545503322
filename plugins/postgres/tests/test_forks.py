"""The store in processes that were forked from one which had used it, on both databases."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, tool

HERE = Path(__file__).parent


@tool(confirm=True)
def pay(number: int) -> int:
    raise AssertionError("only the forked host runs it")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path, monkeypatch):
    url = request.getfixturevalue("server").new_schema() if request.param == "postgres" else str(tmp_path / "store.db")
    monkeypatch.setenv("TOOLHAFT_STORE", url)
    monkeypatch.chdir(tmp_path)
    return url


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, *arguments], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def approve(store, count, after=0):
    while count:
        entries = store.feed(after, wait=90)
        assert entries, "a request never reached the store"
        for entry in entries:
            after = entry.position
            if entry.type == "requested":
                store.decide(entry.request.id, ApprovalDecision.approve())
                count -= 1


def assert_each_ran_once(store, count):
    assert sorted(map(int, Path("runs").read_text().split())) == list(range(count))
    assert [request.status for request in store.requests()] == ["done"] * count


def test_gunicorn_with_a_preloaded_application(store):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Workers are replaced as they go, so most are forked while others are at work.
        options = ["--preload", "--workers=2", "--max-requests=2", "--timeout=120", f"--bind=fd://{listener.fileno()}"]
        program = ["-m", "gunicorn", "--no-control-socket", f"--pythonpath={HERE}", "forking:busy_application()"]
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"

        def get(number):
            with urlopen(f"{address}/?{number}", timeout=90) as response:
                return int(response.read())

        with ThreadPoolExecutor(2) as pool, running(*program, *options, pass_fds=[listener.fileno()]):
            answers = pool.map(get, range(8))
            approve(store, 8)
            assert list(answers) == list(range(8))
    assert_each_ran_once(store, 8)


def test_multiprocessing_leaves_the_parent_working_too(store):
    with running(HERE / "forking.py", "multiprocessing") as host:
        approve(store, 7)
        assert host.wait(90) == 0
    assert_each_ran_once(store, 7)


def test_a_daemon_outlives_its_launcher(store):
    request = Executor(StoreApproval(store)).run_sync(pay, {"number": 0}).request
    store.decide(request.id, ApprovalDecision.approve())
    position = store.feed_position()
    # With nobody else at the file, a launcher that thinks itself the last deletes SQLite's log.
    store.close()
    with running(HERE / "forking.py", "daemon", stderr=subprocess.PIPE, text=True) as launcher:
        assert launcher.wait(90) == 0
        Path("launcher is gone").touch()
        approve(store, 1, position)
        assert launcher.stderr.read() == ""
    assert_each_ran_once(store, 2)
