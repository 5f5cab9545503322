"""Arguments declared with a JSON Schema, and the reading and rewriting of such schemas."""
