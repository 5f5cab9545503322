"""The `toolhaft compress` command."""
