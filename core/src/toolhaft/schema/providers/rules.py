"""The providers' own rules. Breaking any one of them fails the whole request."""

import re

ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
"""Anthropic's rule for the names at the top of a tool's schema. It does not look at nested ones."""
MAX_NAME_LENGTH = 64
NAME_START = re.compile(r"[A-Za-z_]")

MAX_TOOLS = {"openai_chat": 128, "gemini": 512}

# Anthropic's limits, the lowest of the three providers': 5 MiB once it is in base64.
MAX_IMAGE_BYTES = 5 * 1024 * 1024 * 3 // 4
MAX_IMAGE_SIDE = 8000
MEDIA_TYPES = frozenset(["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"])
"""What OpenAI and Anthropic both take."""

# OpenAI's strict mode.
STRICT_MAX_PROPERTIES = 5000
STRICT_MAX_NESTING = 10
STRICT_MAX_CHARACTERS = 120_000
STRICT_MAX_CHOICES = 1000
STRICT_LONG_ENUM, STRICT_LONG_ENUM_CHARACTERS = 250, 15_000
STRICT_FORMATS = frozenset(["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"])
STRICT_REFUSED_IN_LITERALS = re.compile(r'["\\\x00-\x1f]')
"""A name or a choice may hold nothing that JSON has to escape."""
STRICT_REFUSED_IN_PATTERNS = re.compile(r"\(\?<?[=!]|\\[1-9kpPbB]")
