"""The releases of ADK that this plugin is made for."""

from __future__ import annotations

from google import adk
from packaging.specifiers import SpecifierSet

from toolhaft.errors import IntegrationError

_VERSIONS = ">=2.17,<2.18"
_RANGE = SpecifierSet(_VERSIONS)
SUPPORTED = f"google-adk{_VERSIONS}"


def require_supported_adk() -> None:
    """A tool declares itself through an underscored method, and `parsers.py` wraps others, which may change."""
    if not _RANGE.contains(adk.__version__, prereleases=True):
        raise IntegrationError(f"toolhaft-adk supports {SUPPORTED}, and {adk.__version__} is installed")
