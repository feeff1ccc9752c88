"""Applies recorded edits to a text, and writes unified diffs. A line ends at a line feed and nowhere else."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from asz_collector.dialects.base import Edit

CONTEXT = 3
# Matching takes quadratic time at worst. A changed stretch of more lines than this is given as replaced whole.
MAX_MATCHED_LINES = 20_000
UNPLACED = "@@ position not recorded @@\n"

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HUNK = re.compile(r"^@@(?: -(\d+)[^@\n]*@@)?(.*)\n?", re.MULTILINE)
_NO_NEWLINE = "\n\\ No newline at end of file\n"

Opcode = tuple[str, int, int, int, int]


def lines_of(text: str | None) -> list[str]:
    return _LINE.findall(text or "")


def hunks(before: str | None, after: str | None) -> str:
    old, new = lines_of(before), lines_of(after)
    written = []
    for group in _groups(old, new):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        written.append(f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n")
        written += (line if line.endswith("\n") else line + _NO_NEWLINE for line in _signed(group, old, new))
    return "".join(written)


def shown(edit: Edit) -> str:
    """Returns one edit as hunks. Those of a text fragment say that their position is unknown."""
    if edit.whole:
        return hunks(edit.before, edit.after)
    if edit.diff is not None:
        body = _without_header(edit.diff).removesuffix("\n") + "\n"
        return body if body.startswith("@@") else UNPLACED + body
    old, new = lines_of(edit.before), lines_of(edit.after)
    signed = _signed(_opcodes(old, new), old, new)
    return UNPLACED + "".join(line.removesuffix("\n") + "\n" for line in signed)


def applied(text: str, edit: Edit) -> str | None:
    """Applies an edit. Returns None if it does not fit the text in exactly one way."""
    if edit.diff is not None:
        return _patched(text, edit.diff)
    if edit.before is None:
        return edit.after
    if not edit.before:
        return None if text else edit.after
    found = text.count(edit.before)
    return text.replace(edit.before, edit.after or "") if found == 1 or (found and edit.everywhere) else None


def _patched(text: str, diff: str) -> str | None:
    lines, done, result = text.split("\n"), 0, []
    first, *rest = _HUNK.split(_without_header(diff))
    for number, heading, body in [(None, "", first), *zip(rest[::3], rest[1::3], rest[2::3], strict=True)]:
        signed = body.removesuffix("\n").split("\n") if body else []
        if not signed:
            continue
        old, new = ([line[1:] for line in signed if line[:1] in (sign, " ", "")] for sign in "-+")
        start = done
        if number is None and heading.strip():  # It names a line above the change.
            start = next((at for at in range(done, len(lines)) if lines[at].strip() == heading.strip()), done)
        places = [
            at for at in range(start, len(lines)) if old and lines[at] == old[0] and lines[at : at + len(old)] == old
        ]
        places = [at for at in places if number is None or at == int(number) - 1]
        if len(places) != 1 or any(line.startswith("\\") for line in signed):
            return None
        result += [*lines[done : places[0]], *new]
        done = places[0] + len(old)
    return "\n".join([*result, *lines[done:]])


def _without_header(diff: str) -> str:
    has_header = diff.startswith(("--- ", "diff ", "Index: ", "====", "\n")) and "\n@@" in diff
    return diff[diff.index("\n@@") + 1 :] if has_header else diff


def _opcodes(old: list[str], new: list[str]) -> list[Opcode]:
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    middle: list[Opcode] = [("replace", 0, old_end - head, 0, new_end - head)]
    if old_end + new_end - 2 * head <= MAX_MATCHED_LINES:
        middle = list(SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes())
    codes = [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
    return [(tag, a, b, c, d) for tag, a, b, c, d in codes if a < b or c < d]


def _groups(old: list[str], new: list[str]) -> Iterator[list[Opcode]]:
    """Returns the changes, with the lines around them."""
    group: list[Opcode] = []
    for tag, a, b, c, d in _opcodes(old, new):
        is_last = b == len(old) and d == len(new)
        if tag != "equal" or (group and not is_last and b - a <= 2 * CONTEXT):
            group.append((tag, a, b, c, d))
            continue
        kept = min(b - a, CONTEXT)
        if group:
            yield [*group, (tag, a, a + kept, c, c + kept)]
        group = [] if is_last else [(tag, b - kept, b, d - kept, d)]
    if group:
        yield group


def _signed(codes: list[Opcode], old: list[str], new: list[str]) -> Iterator[str]:
    for tag, a, b, c, d in codes:
        yield from ((" " if tag == "equal" else "-") + line for line in old[a:b])
        if tag != "equal":
            yield from (f"+{line}" for line in new[c:d])


def _span(start: int, end: int) -> str:
    """Formats a hunk's range. An empty one is named by the line before it."""
    if end == start:
        return f"{start},0"
    return str(start + 1) if end - start == 1 else f"{start + 1},{end - start}"
