"""Arguments declared with Python types: signatures and pydantic models."""
