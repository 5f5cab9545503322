"""Asks a person whenever a call would act on a value that nobody trustworthy supplied."""

from toolhaft.policy.provenance.gate import Provenance
from toolhaft.policy.provenance.labels import Entry
from toolhaft.policy.provenance.proposal import propose

__all__ = ["Entry", "Provenance", "propose"]
