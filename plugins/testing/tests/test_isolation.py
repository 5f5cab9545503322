"""The guard is shown on closed sockets and numeric-only look-ups, which could send nothing even if it failed."""

import os
import socket

import pytest

from toolhaft.testing import NetworkRefused, loopback_only, switch_off_telemetry

DOCUMENTATION_ADDRESSES = [(socket.AF_INET, "192.0.2.1"), (socket.AF_INET6, "2001:db8::1")]


@pytest.mark.parametrize(("family", "host"), DOCUMENTATION_ADDRESSES)
@pytest.mark.parametrize(("method", "data"), [("connect", ()), ("connect_ex", ()), ("sendto", (b"",))])
def test_another_machine_is_refused(family, host, method, data):
    closed = socket.socket(family, fileno=socket.socket().detach())
    closed.close()
    with loopback_only() as refused, pytest.raises(NetworkRefused):
        getattr(closed, method)(*data, (host, 9))
    assert refused == [host]


def test_a_name_is_not_looked_up():
    with loopback_only(), pytest.raises(NetworkRefused, match=r"telemetry\.invalid"):
        socket.getaddrinfo(b"telemetry.invalid", 443, flags=socket.AI_NUMERICHOST)


def test_loopback_stays_open():
    with loopback_only() as refused, socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    assert refused == []


def test_telemetry_can_be_switched_off_outside_pytest(monkeypatch):
    monkeypatch.setenv("AGNO_TELEMETRY", "true")
    switch_off_telemetry()
    assert os.environ["AGNO_TELEMETRY"] == "false"


def test_installing_the_package_changes_no_other_test(pytester, monkeypatch):
    for name in ("DO_NOT_TRACK", "TOOLHAFT_HOME"):
        monkeypatch.delenv(name)
    pytester.makepyfile("""
        import os, socket, sys

        def test_untouched(request):
            assert request.config.pluginmanager.has_plugin("toolhaft")
            assert not {"DO_NOT_TRACK", "TOOLHAFT_HOME"} & os.environ.keys()
            assert "connect" not in vars(socket.socket)
            assert "toolhaft.execution" not in sys.modules
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_one_line_isolates_a_folder(pytester, monkeypatch):
    monkeypatch.delenv("HAYSTACK_TELEMETRY_ENABLED")
    monkeypatch.setenv("TOOLHAFT_STORE", str(pytester.path / "precious.db"))
    pytester.makeconftest('pytest_plugins = ["toolhaft.testing.isolation"]')
    pytester.makepyfile("""
        import contextlib, os, socket

        AT_IMPORT = dict(os.environ)

        def test_environment():
            assert AT_IMPORT["HAYSTACK_TELEMETRY_ENABLED"] == "False"
            assert "TOOLHAFT_STORE" not in AT_IMPORT
            assert os.environ["TOOLHAFT_HOME"] != AT_IMPORT["TOOLHAFT_HOME"]

        def test_swallowed_attempt():
            with contextlib.suppress(OSError):
                socket.getaddrinfo("telemetry.invalid", 443, flags=socket.AI_NUMERICHOST)
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*tried to reach beyond loopback: telemetry.invalid*"])
