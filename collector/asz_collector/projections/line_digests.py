"""Digests of source lines, so that a commit can be matched against recorded edits without the text of either.

Digests are stored and are sent to collectors. A change to how they are computed needs a new version of the `work`
projection.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple
from zlib import crc32

from asz_collector.dialects.base import Edit

# Aligning lines takes quadratic time at worst. Longer stretches are compared without regard to order.
MAX_ALIGNED_LINES = 4000
MAX_PAIRED_LENGTH = 2000

_SHORT, _MEDIUM = 12, 24
_WEIGHTS = (0.0, 0.15, 0.5, 1.0)
_DIFF_HEADERS = ("--- ", "diff ", "Index: ", "====", "\n")


class ChangedLines(NamedTuple):
    added: list[int]
    removed: list[int]
    replacements: list[int]  # Of the first and last line of a fragment, which may be parts of longer lines.


def line_digest(line: str) -> int:
    """Digests a line, ignoring what formatters change: white space, the kind of quotes, and a final
    comma or semicolon.
    """
    text = _normalized(line)
    return _digest(text, len(text) if text.strip('{}[]()<>/*#-=`,;"') else 0)


def replacement_digest(old: str, new: str) -> int:
    """Digests the characters that went and came, so a part of a line gives the same digest as the whole line."""
    before, after = (Counter(_normalized(it[:MAX_PAIRED_LENGTH])) for it in (old, new))
    went, came = ("".join(sorted(it.elements())) for it in (before - after, after - before))
    return _digest(f"{went}\n{came}", len(went) + len(came))


def weight(digest: int) -> float:
    """Returns how much a matching line proves, from 0 for a brace to 1 for a long line."""
    return _WEIGHTS[digest & 3]


def is_distinctive(digest: int) -> bool:
    return digest & 3 >= 2


def changed_lines(edit: Edit) -> ChangedLines:
    if edit.diff is not None:
        body = edit.diff[edit.diff.find("\n@@") + 1 :] if edit.diff.startswith(_DIFF_HEADERS) else edit.diff
        signed = body.split("\n")
        added, removed = ([line_digest(it[1:]) for it in signed if it.startswith(sign)] for sign in "+-")
        return ChangedLines(added, removed, [])
    before, after = edit.before or "", edit.after or ""
    gone, new = _difference(*map(_lines, _without_common_ends(before, after)))
    replacements = []
    if before and after and not edit.whole:
        pairs = {(_lines(before)[at], _lines(after)[at]) for at in (0, -1)}
        replacements = sorted(filter(weight, (replacement_digest(*it) for it in pairs)))
    return ChangedLines([*map(line_digest, new)], [*map(line_digest, gone)], replacements)


def pack(digests: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(digests)}I", *digests)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def total_weight(digests: Iterable[int]) -> float:
    return sum(_WEIGHTS[it & 3] for it in digests)


def _normalized(line: str) -> str:
    return "".join(line.split()).replace("'", '"').rstrip(",;").removeprefix("\ufeff")


def _digest(text: str, length: int) -> int:
    """Digests a text. The two lowest bits say how long it is, which is all that the matching knows of it."""
    return crc32(text.encode(errors="replace")) & ~3 | (length > 0) + (length >= _SHORT) + (length >= _MEDIUM)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _without_common_ends(before: str, after: str) -> tuple[str, str]:
    """Cuts off the lines that both texts begin and end with. Most of a whole file is never split into lines."""
    start = before.rfind("\n", 0, _common_length(before, after)) + 1
    before, after = before[start:], after[start:]
    line_end = before.find("\n", len(before) - _common_length(before[::-1], after[::-1]))
    cut = len(before) - line_end - 1 if line_end >= 0 else 0
    return before[: len(before) - cut], after[: len(after) - cut]


def _common_length(one: str, other: str) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def _difference(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Returns the removed lines and the added lines."""
    if not old or not new:
        return old, new
    if len(old) + len(new) > MAX_ALIGNED_LINES:
        before, after = Counter(old), Counter(new)
        return [*(before - after).elements()], [*(after - before).elements()]
    changes = [it[1:] for it in SequenceMatcher(None, old, new).get_opcodes() if it[0] != "equal"]
    return [it for a, b, _, _ in changes for it in old[a:b]], [it for _, _, c, d in changes for it in new[c:d]]
