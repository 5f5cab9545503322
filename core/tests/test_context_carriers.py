from contextlib import contextmanager

from toolhaft import use_context
from toolhaft.tools import context, register_carrier


def test_a_carrier_holds_the_merged_context_for_as_long_as_the_block(monkeypatch):
    monkeypatch.setattr(context, "_carriers", [])
    held = []

    @contextmanager
    def carry(ctx):
        held.append((ctx.tenant, ctx.user))
        yield
        held.pop()

    register_carrier(carry)
    with use_context(tenant="acme"), use_context(user="u1"):
        assert held == [("acme", None), ("acme", "u1")]
    assert held == []
