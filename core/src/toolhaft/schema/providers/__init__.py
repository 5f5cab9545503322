"""What model providers accept in a tool's definition."""
