"""The patch format of OpenAI's models, which starts with `*** Begin Patch`."""

import re

from asz_collector.dialects.base import Edit
from asz_collector.dialects.kit.decoding import signature

_BEGIN = "*** Begin Patch"
_END = "\n*** End Patch"
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.MULTILINE)


def edits_in(text: str) -> tuple[Edit, ...]:
    """Returns an Edit for each file of the patch in `text`, which may be a shell command.

    Hunks have no line numbers.
    """
    patch = text.partition(_BEGIN)[2].replace("\r\n", "\n").partition(_END)[0]
    fields = _FILE.split(patch)[1:]
    files = [fields[start : start + 4] for start in range(0, len(fields), 4)]
    moved_away = (Edit(path.strip(), after="") for _, path, moved_to, _ in files if moved_to)
    return *(_edit(*file) for file in files), *moved_away


def _edit(action: str, path: str, moved_to: str | None, body: str) -> Edit:
    lines = [line for line in body.removesuffix("\n").split("\n") if line != "*** End of File"]
    path = (moved_to or path).strip()
    if action == "Add":
        return Edit(path, before="", after="".join(f"{line[1:]}\n" for line in lines if line))
    if action == "Delete":
        return Edit(path, after="")
    return Edit(path, diff="\n".join(lines) + "\n")


def as_addition(edit: Edit) -> Edit:
    """Returns an edit's new text as a diff that only adds lines, for a text that is not the whole file."""
    return Edit(edit.path, diff="".join(f"+{line}\n" for line in (edit.after or "").splitlines()))


def change_of(edits: tuple[Edit, ...]) -> tuple[int, int] | None:
    """Returns digests of the text before and after, so that a change and its reversal give the same two, swapped."""
    if not edits:
        return None
    before = [_side(edit, "-", edit.before) for edit in edits]
    after = [_side(edit, "+", edit.after) for edit in edits]
    return signature(before), signature(after)


def _side(edit: Edit, sign: str, whole: str | None) -> str | None:
    if edit.diff is None:
        return whole
    return "\n".join(line[1:] for line in edit.diff.split("\n") if line.startswith((sign, " ")))
