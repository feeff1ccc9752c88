"""Structured logs on standard error: for people on a terminal, and one JSON object a line elsewhere."""

import contextlib
import functools
import sys
from typing import Any

from asz_agent.config import SettingsError

LEVELS = ("debug", "info", "warning", "error")


class _Log:
    """Loads structlog at the first line, since a short command logs none and would spend a tenth of its time on it."""

    level: str | None = None
    has_warned = False

    def __getattr__(self, method: str) -> Any:
        if method in ("warning", "error"):
            self.has_warned = True
        return functools.partial(_write_if_possible, getattr(_logger(self.level), method))


def _write_if_possible(write: Any, /, *arguments: Any, **fields: Any) -> None:
    """Writes a log line and ignores I/O errors, because a log on a full disk must not end the program."""
    with contextlib.suppress(OSError):
        write(*arguments, **fields)


log = _Log()


def configure(level: str) -> None:
    if level.lower() not in LEVELS:
        raise SettingsError(f"log_level: expected one of {', '.join(LEVELS)}, got {level!r}")
    log.level, log.has_warned = level.lower(), False


@functools.lru_cache(maxsize=1)
def _logger(level: str | None) -> Any:
    """Returns the logger.

    Without a level, asz is a library in another program, whose structlog setup it leaves alone.
    """
    import structlog

    if level is None:
        return structlog.get_logger()
    # The plain formatter shows no local variables, which could hold transcript text.
    console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    as_json: list[structlog.typing.Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *([console] if sys.stderr.isatty() else as_json),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # The stream is looked up at each use, so that log lines do not break a progress bar that redirects it.
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    return structlog.get_logger()
