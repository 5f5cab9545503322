"""Behaviours that wrap each request."""
