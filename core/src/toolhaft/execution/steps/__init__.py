"""The parts of an execution, one behaviour a file."""
