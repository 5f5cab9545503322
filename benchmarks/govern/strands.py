"""A governed tool beside a native one, in Strands."""

from _overhead import compare  # isort: skip

from dispatchers.strands import dispatching
from strands import tool

compare("Strands", "strands", lambda functions: list(map(tool, functions)), dispatching)
