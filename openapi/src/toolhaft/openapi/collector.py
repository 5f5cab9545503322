"""Makes the garbage collector run less often while a document is read."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_NEW_OBJECTS = 50_000


def collecting_seldom(load: Callable[P, T]) -> Callable[P, T]:
    """Nearly all that a load makes is kept, and rescanning it as it grows would be half of a large load's time.

    The collector is never switched off, so the garbage of the host's other threads stays bounded.
    """

    @wraps(load)
    def loading(*args: P.args, **kwargs: P.kwargs) -> T:
        usual = gc.get_threshold()[0]
        if not 0 < usual < _NEW_OBJECTS:  # the host's own choice, or another load's, which will undo it
            return load(*args, **kwargs)
        gc.set_threshold(_NEW_OBJECTS)
        try:
            return load(*args, **kwargs)
        finally:
            if gc.get_threshold()[0] == _NEW_OBJECTS:
                gc.set_threshold(usual)

    return loading
