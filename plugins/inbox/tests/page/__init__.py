"""Tests of the page in a browser. It is a package so that its conftest does not hide the one above it."""
