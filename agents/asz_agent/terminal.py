"""Puts untrusted text and sizes on a terminal."""

import io
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def without_colours(text: str) -> str:
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Returns the text as one line, with control characters written as escapes."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def escape_what_cannot_be_encoded() -> None:
    """Makes the output streams escape what they cannot encode.

    A pipe on Windows has a code page that lacks most characters.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors in ("strict", "surrogateescape"):
            stream.reconfigure(errors="backslashreplace")


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"
