from contextlib import contextmanager
from contextvars import Context

from toolhaft import use_context
from toolhaft.tools import ambient, register_carrier


def test_a_carrier_holds_the_merged_context_for_as_long_as_the_block(monkeypatch):
    monkeypatch.setattr(ambient, "_carriers", [])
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


def test_a_late_carrier_enters_the_blocks_around_it_and_knows_of_the_others(monkeypatch):
    monkeypatch.setattr(ambient, "_carriers", [])
    held = []

    @contextmanager
    def carry(ctx):
        held.append(ctx.user)
        yield
        held.pop()

    with use_context(user="outer"):
        with use_context(user="inner"):
            missed = register_carrier(carry)
            assert held == ["outer", "inner"]
        assert (held, missed(), Context().run(missed)) == (["outer"], False, True)
    with use_context(user="later"):
        assert (held, Context().run(missed)) == (["later"], False)
