"""Lets a command ask the asz that already has its store open, which spares it loading SQLAlchemy and the queries.

They speak over a Unix socket in the store's folder, which only the store's owner can open. The server greets with its
fingerprint, reads one question, and sends the answer. In every other case the command reads the store itself.
"""

import contextlib
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from asz_collector import __version__
from asz_collector.core.settings import Settings

GREETING_SECONDS = 0.5  # A server that is suspended or very busy is no shortcut.


class Asked(msgspec.Struct):
    question: str
    arguments: dict[str, Any]


class Answered(msgspec.Struct):
    result: dict[str, Any]
    site: str  # The address of the server's pages.


def socket_path(settings: Settings) -> Path | None:
    is_possible = "://" not in settings.store and sys.platform != "win32"
    return Path(settings.store).expanduser().absolute() / "asz.sock" if is_possible else None


def fingerprint(settings: Settings, path: Path) -> bytes:
    """All that an answer depends on besides the store's content, as one line."""
    used = (
        settings.checks,
        settings.prices,
        settings.sso_teams,
        settings.meaning_model,
        settings.judge,
        settings.alerts,
    )
    return ascii((__version__, path.with_name("asz.db").stat().st_ino, os.environ.get("TZ"), used)).encode() + b"\n"


def ask(settings: Settings, question: str, arguments: Mapping[str, Any]) -> Answered | None:
    """The answer, or None if no running asz gives it."""
    if sys.platform != "win32" and (path := socket_path(settings)):
        with (
            contextlib.suppress(OSError, UnicodeError, msgspec.DecodeError),
            socket.socket(socket.AF_UNIX) as connection,
        ):
            connection.settimeout(GREETING_SECONDS)
            connection.connect(str(path))
            with connection.makefile("rb") as reading:
                if reading.readline() == fingerprint(settings, path):
                    connection.settimeout(None)
                    connection.sendall(msgspec.json.encode(Asked(question, dict(arguments))))
                    connection.shutdown(socket.SHUT_WR)
                    return msgspec.json.decode(reading.read(), type=Answered)
    return None
