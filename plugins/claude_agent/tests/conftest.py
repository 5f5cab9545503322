import pytest

pytest_plugins = ["toolhaft.testing.isolation"]


@pytest.fixture(autouse=True)
def _never_start_claude_code(monkeypatch):
    refuse = lambda self: pytest.fail("the bundled program was about to start")  # noqa: E731
    monkeypatch.setattr("claude_agent_sdk._internal.transport.subprocess_cli.SubprocessCLITransport.connect", refuse)
