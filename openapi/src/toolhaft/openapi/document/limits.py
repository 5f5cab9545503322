"""How large a document may be."""

MAX_BYTES = 256 * 2**20
"""All the files of one document together."""
MAX_FILES = 20_000
MAX_DEPTH = 256
MAX_ALIASED_VALUES = 5_000_000
"""The values that YAML aliases, or a dict's shared parts, stand for."""
ALIASED_TEXT = 50
"""The characters of a long text that count as one more of those values."""
