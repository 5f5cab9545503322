"""Finds operations from a few words."""
