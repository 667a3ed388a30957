"""Fewer pauses for the garbage collector during work that makes many small objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

BATCH = 100_000  # objects, a few megabytes


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """By default it searches a graph for cycles many times over while that is being built."""
    first, *others = gc.get_threshold()
    if not 0 < first < BATCH:  # an outer call, perhaps in another thread, will put it back
        yield
        return
    gc.set_threshold(BATCH, *others)
    try:
        yield
    finally:
        gc.set_threshold(first, *others)
