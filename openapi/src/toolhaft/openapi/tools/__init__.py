"""From operations to tools."""
