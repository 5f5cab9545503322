"""From an operation to the JSON Schema of its arguments."""
