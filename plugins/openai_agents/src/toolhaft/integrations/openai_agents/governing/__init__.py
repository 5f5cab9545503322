"""The SDK's own tools, handoffs and MCP servers, for `govern` and `import_tools`."""
