"""Keeps a process that runs all day small."""

import ctypes
import sys


def do_without_rich() -> None:
    """structlog loads rich if it finds it, for tracebacks that the agent does not use."""
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]


def release_freed_memory() -> None:
    """glibc would keep what a backfill or a scan has freed."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
