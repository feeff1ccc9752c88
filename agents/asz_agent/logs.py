"""Structured logs on standard error: for people on a terminal, and one JSON object a line elsewhere."""

import sys

import structlog

from asz_agent.config import SettingsError

LEVELS = ("debug", "info", "warning", "error")


def configure(level: str) -> None:
    if level.lower() not in LEVELS:
        raise SettingsError(f"log_level: expected one of {', '.join(LEVELS)}, got {level!r}")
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
        wrapper_class=structlog.make_filtering_bound_logger(level.lower()),
        # Looked up at each use, so that a progress bar which redirects the stream stays whole.
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
