"""Tunes Python's cycle collector for a process that makes many objects and few cycles."""

import atexit
import gc


def collect_seldom() -> None:
    gc.set_threshold(50_000, 10, 10)
    # Otherwise the interpreter searches everything that was imported for cycles when it exits.
    atexit.register(gc.freeze)
