"""From arguments to a request, and from its reply to a value."""
