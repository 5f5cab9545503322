import gc
import weakref

import pytest
from support import document, operation

from toolhaft.openapi import OpenAPIToolkit


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture(autouse=True)
def usual():
    threshold = gc.get_threshold()
    yield threshold
    gc.set_threshold(*threshold)
    gc.enable()


def load_while(work):
    OpenAPIToolkit.from_dict(document({"/a": {"get": operation()}}), where=lambda _: work() or True)


def test_garbage_is_still_collected_during_a_load(usual):
    def litter():
        first = weakref.ref(Cycle())
        for _ in range(200_000):
            Cycle()
        assert first() is None

    load_while(litter)
    assert gc.get_threshold() == usual


def test_a_load_within_a_load_leaves_the_usual_settings(usual):
    load_while(lambda: load_while(lambda: None))
    assert gc.get_threshold() == usual


def test_what_the_host_sets_during_a_load_stays():
    load_while(lambda: gc.disable() or gc.set_threshold(1234))
    assert not gc.isenabled() and gc.get_threshold()[0] == 1234
