"""One behaviour a file. A step takes the rest of the pipeline and the call, and gives a result."""
