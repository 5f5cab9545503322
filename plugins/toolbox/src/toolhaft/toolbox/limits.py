"""What one script may use."""

from dataclasses import dataclass

from toolhaft import ConfigError


@dataclass(frozen=True, kw_only=True)
class ScriptLimits:
    """What one script may use, over all of its resumes."""

    seconds: float = 10
    """Of its own computing. The time that tools and reviewers take does not count."""
    memory_bytes: int = 256_000_000
    """For all of its values at once."""
    calls: int = 500
    """Of tools."""
    printed_bytes: int = 20_000
    """Of what it prints. The executor's `max_result_chars` bounds its result."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) not in ((int, float) if name == "seconds" else (int,)) or not value > 0:
                raise ConfigError(f"{name} must be a number above 0, not {value!r}")
