import os
import shutil
import subprocess
import time

import pytest

from toolhaft import open_store
from toolhaft.testing import free_port

pytest_plugins = ["toolhaft.testing.isolation"]

# A server's defaults suit a large cluster, and make each step and each retry of a small run wait.
PROMPT_SERVER = [
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "system.enableActivityEagerExecution=true",
    'history.timerProcessorMaxTimeShift="50ms"',
]


def lacking(message):
    (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)(message)


@pytest.fixture
def chromium():
    return shutil.which("chromium") or lacking("chromium is not on PATH; get it with `apt-get install chromium`")


@pytest.fixture
def postgres_store(toolhaft_postgres, monkeypatch):
    """Makes a PostgreSQL server the store of this process, and of those that it starts."""
    monkeypatch.setenv("TOOLHAFT_STORE", toolhaft_postgres.new_schema())
    yield open_store()
    open_store().close()


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """A Temporal development server on loopback."""
    if not shutil.which("temporal"):
        lacking("temporal is not on PATH; get temporalio-cli from conda-forge")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path_factory.mktemp("home")),
        "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    }
    settings = [f"--dynamic-config-value={setting}" for setting in PROMPT_SERVER]
    # The server picks its inner ports itself, and dies if another process takes one of them first.
    for _ in range(3):
        port = free_port()
        command = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --log-level never".split()
        ready = f"temporal operator namespace describe -n default --address 127.0.0.1:{port}".split()
        with subprocess.Popen(command + settings, env=env, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    if subprocess.run(ready, env=env, capture_output=True).returncode == 0:
                        yield f"127.0.0.1:{port}"
                        return
                    time.sleep(0.2)
            finally:
                server.kill()
    pytest.fail("the Temporal server did not start")
