"""Reading Python objects and code: for what a definition records, and for the models that they can reach."""
