"""Pause Python's cycle collector while a graph is built up.

Nearly all that an inference allocates lives to its end, so the collector's passes find nothing,
and their cost grows faster than the graph.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Of threads that overlap, the one that paused it resumes it."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
