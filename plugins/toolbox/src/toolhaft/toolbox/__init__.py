"""A few tools that stand in for any number of others: a search, a call, and scripts."""

from toolhaft.toolbox.limits import ScriptLimits
from toolhaft.toolbox.tools import toolbox

__all__ = ["ScriptLimits", "toolbox"]
