"""The JSON API, which the page uses too."""
