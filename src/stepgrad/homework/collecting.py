"""Fewer pauses for the garbage collector while a class's walkthroughs are made and dropped."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

BATCH = 100_000  # objects, a few megabytes


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """By default it looks over each walkthrough many times while that is still in use."""
    first, *others = gc.get_threshold()
    gc.set_threshold(first and max(first, BATCH), *others)
    try:
        yield
    finally:
        gc.set_threshold(first, *others)
