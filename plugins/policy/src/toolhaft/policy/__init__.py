"""One file of rules, limits and redaction for all the tools of an executor."""

from toolhaft.policy.document import PolicyError
from toolhaft.policy.file_policy import FilePolicy, load_policy

__all__ = ["FilePolicy", "PolicyError", "load_policy"]
