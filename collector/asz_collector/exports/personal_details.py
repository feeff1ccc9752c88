"""Finds the home paths and email addresses in a text, and takes them out on request."""

import re
from collections.abc import Iterable, Iterator

from asz_collector.core.figures import counted

# This also matches a path that JSON or Markdown has escaped, and Claude Code's folder names such as -Users-ada-shop.
_HOME = re.compile(
    r"(?<![\w.~])(?:/mnt/[a-z]|/[a-z](?=/Users))?/(?:home|Users)/(?:[\w.@+-]|\\[_.-])*\w"
    r"|\b[A-Za-z]:[\\/]{1,4}Users[\\/]{1,4}[\w.@+-]*\w"
    r"|(?<=/)(?:[A-Z]-)?-(?:home|Users)-\w+"
)
_EMAIL = re.compile(
    r"(?:(?<=\\[nt])|(?<![\w.+\\-]))"  # The n of an escaped line break is not part of the address.
    r"(?!git@)[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b(?<!\.png)"
)


def anonymized(text: str) -> str:
    text = _HOME.sub("~", text)
    return _EMAIL.sub("(email)", text) if "@" in text else text


class PersonalDetails:
    """Collects the different home paths and email addresses that the pieces of an export hold."""

    def __init__(self) -> None:
        self._homes: set[str] = set()
        self._emails: set[str] = set()

    def watch(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            text = piece.decode(errors="replace")
            self._homes.update(re.split(r"[\\/-]+", it)[-1] for it in _HOME.findall(text))
            self._emails.update(_EMAIL.findall(text) if "@" in text else ())
            yield piece

    def sentence(self) -> str | None:
        held = []
        if self._homes:
            held.append(f"the home paths of {counted(len(self._homes), 'account')}")
        if emails := len(self._emails):
            held.append("1 email address" if emails == 1 else f"{emails:,} email addresses")
        return f"The export holds {' and '.join(held)}." if held else None
