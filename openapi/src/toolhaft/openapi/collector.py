"""Makes the garbage collector run less often while a document is read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 50_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Nearly all that a load makes is kept, and rescanning it as it grows would be half of a large load's time.

    The collector is never switched off, so the garbage of the host's other threads stays bounded.
    """
    usual = gc.get_threshold()
    if not 0 < usual[0] < _NEW_OBJECTS:  # the host's own choice, or another load's, which will undo it
        yield
        return
    gc.set_threshold(_NEW_OBJECTS)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _NEW_OBJECTS:
            gc.set_threshold(usual[0])
