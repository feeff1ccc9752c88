"""Lays a unified diff out for a page, with line numbers and syntax colour."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from asz_collector.features.code.types import FileDiff
from asz_collector.rendering import markup

MAX_LINES = 2000  # Of one file.
MAX_LINE_LENGTH = 1000
# Colouring is slow, so a page colours this many characters and leaves the rest plain.
COLOURED_CHARACTERS = 250_000
LINES_PER_PIECE = 200

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


class DiffRow(NamedTuple):
    kind: str  # "added", "removed", "same" or "hunk".
    old: int | None  # The line numbers. A hunk whose position is not recorded has none.
    new: int | None
    html: Markup


class ShownFile(NamedTuple):
    file: FileDiff
    rows: list[DiffRow]
    is_cut: bool


def shown_files(files: Iterable[FileDiff]) -> Iterator[ShownFile]:
    left = COLOURED_CHARACTERS
    for file in files:
        lines = file["diff"].removesuffix("\n").split("\n")[2:]
        shown = [it[:MAX_LINE_LENGTH].replace("\r", "") for it in lines[:MAX_LINES]]
        yield ShownFile(file, list(_rows(shown, file["path"] if left > 0 else "")), len(lines) > MAX_LINES)
        left -= sum(map(len, shown))


def _rows(lines: list[str], path: str) -> Iterator[DiffRow]:
    # Each side is coloured as a text of its own, so that a removed quotation mark does not spoil the added lines.
    removed = _coloured([it[1:] for it in lines if it[:1] == "-"], path)
    kept = _coloured([it[1:] for it in lines if it[:1] in ("+", " ")], path)
    old: int | None = None
    new: int | None = None
    for line in lines:
        if (kind := _KINDS.get(line[:1])) is None:
            if line.startswith("@@"):
                old, new = (int(hunk[1]), int(hunk[2])) if (hunk := _HUNK.match(line)) else (None, None)
            yield DiffRow("hunk", None, None, markup.plain(line))
            continue
        is_old, is_new = kind != "added", kind != "removed"
        yield DiffRow(kind, old if is_old else None, new if is_new else None, next(kept if is_new else removed))
        old, new = old and old + is_old, new and new + is_new


def _coloured(lines: list[str], path: str) -> Iterator[Markup]:
    for start in range(0, len(lines), LINES_PER_PIECE):
        piece = lines[start : start + LINES_PER_PIECE]
        coloured = markup.code("\n".join(piece) + "\n", path=path).split("\n")[:-1]
        yield from map(Markup, coloured) if len(coloured) == len(piece) else map(markup.plain, piece)
