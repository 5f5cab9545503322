"""From a file, a URL or a dict to typed operations."""
