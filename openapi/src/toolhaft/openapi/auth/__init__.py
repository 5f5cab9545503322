"""Credentials, added to a request just before it leaves."""
