"""The releases of ADK that this plugin is made for."""

from __future__ import annotations

from google import adk
from packaging.specifiers import SpecifierSet

from toolhaft.errors import IntegrationError

_RANGE = SpecifierSet(">=2.17,<3")


def require_supported_adk() -> None:
    """A tool declares itself through an underscored method, which another release may not call."""
    if not _RANGE.contains(adk.__version__, prereleases=True):
        raise IntegrationError(f"toolhaft-adk supports google-adk{_RANGE}, and {adk.__version__} is installed")
