import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test reads or writes the user's own store."""
    monkeypatch.setenv("TOOLHAFT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TOOLHAFT_STORE", raising=False)
    return tmp_path / "home"
