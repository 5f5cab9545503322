"""Toolhaft in Agno."""

from toolhaft.plugins import require

require("agno", "toolhaft-agno")

from toolhaft.integrations.agno.functions import agno_function, agno_functions  # noqa: E402
from toolhaft.integrations.agno.integration import INTEGRATION, AgnoIntegration  # noqa: E402
from toolhaft.integrations.agno.models import agno_compressed_model, agno_model  # noqa: E402
from toolhaft.integrations.agno.requirements import resolve_requirements  # noqa: E402

__all__ = [
    "INTEGRATION",
    "AgnoIntegration",
    "agno_compressed_model",
    "agno_function",
    "agno_functions",
    "agno_model",
    "resolve_requirements",
]
