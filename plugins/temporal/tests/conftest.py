import os
import shutil
import socket
import subprocess
import time

import pytest

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """A Temporal development server on loopback."""
    if not shutil.which("temporal"):
        missing = "temporal is not on PATH; get temporalio-cli from conda-forge"
        (pytest.fail if os.environ.get("TOOLHAFT_REQUIRE_SERVICES") else pytest.skip)(missing)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path_factory.mktemp("home")),
        "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    }
    command = [
        "temporal",
        "server",
        "start-dev",
        "--headless",
        "--ip",
        "127.0.0.1",
        "--port",
        port,
        "--log-level",
        "never",
    ]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            ready = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", f"127.0.0.1:{port}"]
            while subprocess.run(ready, env=env, capture_output=True).returncode:
                assert server.poll() is None
                time.sleep(0.2)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
