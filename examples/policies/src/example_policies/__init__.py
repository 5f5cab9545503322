"""Two policies that use only Toolhaft's public names."""

from example_policies.circuit_breaker import CircuitBreaker
from example_policies.concurrency_limit import ConcurrencyLimit

__all__ = ["CircuitBreaker", "ConcurrencyLimit"]
