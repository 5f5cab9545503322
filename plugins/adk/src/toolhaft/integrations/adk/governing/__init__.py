"""ADK's own tools and toolsets, for `govern` and `import_tools`."""
