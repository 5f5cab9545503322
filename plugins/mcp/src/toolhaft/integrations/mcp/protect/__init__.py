"""Rewrites a client's settings so that each of its servers is started through `toolhaft mcp wrap`."""
