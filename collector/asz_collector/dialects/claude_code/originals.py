"""Reads a file's content from the client's report of a tool result. It is large, so it is decoded only on request."""

from msgspec.structs import replace

from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Edit
from asz_collector.dialects.claude_code.draft import EMBEDDED
from asz_collector.dialects.claude_code.lines import decode, embedded_line, first_text, message_blocks
from asz_collector.dialects.kit.lines import decode as objects_of
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at
from asz_collector.dialects.kit.loose import first_text as text_in
from asz_collector.dialects.kit.patches import as_addition


def recorded_edits(unit: Unit, part: str, asked: tuple[Edit, ...]) -> tuple[Edit, ...]:
    """Returns the best record of what a call did to its file.

    Reading a whole file gives an edit that changes nothing.
    """
    found = objects_of(unit, "type")
    is_embedded, part = part.startswith(EMBEDDED), part.removeprefix(EMBEDDED)
    if len(found) != 1 or not part.isdecimal():
        return asked
    line, fields = decode(unit).lines[0], found[0].value
    if is_embedded:
        line, fields = embedded_line(line) or line, at(fields, "data", "message")
    blocks, report = message_blocks(line), as_object(at(fields, "toolUseResult"))
    if sum(block.type == "tool_result" for block in blocks) > 1:
        report = {}
    if not asked:
        return _read(as_object(report.get("file")))
    path, original = asked[0].path, text_in(report, ("originalFile", "originalFileContents"))
    said = first_text(blocks[int(part)])
    if path.endswith(".ipynb") and not said.startswith(("File created", "The file")):  # A cell, not the file's text.
        return (as_addition(asked[0]),)
    if asked[0].before is None:
        written = replace(asked[0], after=text_in(report, ("content",)) or asked[0].after)
        if report.get("type") == "create" or said.startswith("File created"):
            return (replace(written, whole=True),)
        return (written if original is None else replace(written, before=original, whole=True),)
    done = _done(path, report) or asked
    if original is None or (after := _applied(original, done, report)) is None:
        return done
    return (Edit(path, original if original or done[0].before else None, after, whole=True),)


def _read(file: Object) -> tuple[Edit, ...]:
    text, lines = file.get("content"), file.get("totalLines")
    is_whole = isinstance(text, str) and file.get("startLine") == 1 and text.count("\n") + 1 == lines
    return (Edit(as_text(file.get("filePath")), text, text, whole=True),) if is_whole else ()


def _done(path: str, report: Object) -> tuple[Edit, ...]:
    """Returns the edits as they were applied. The client fixes quotation marks, and a person can change an edit."""
    return tuple(
        Edit(path, before, after, everywhere=bool(it.get("replaceAll") or it.get("replace_all")))
        for it in as_objects(report.get("edits")) or [report]
        if (before := text_in(it, ("oldString", "old_string"))) is not None
        and (after := text_in(it, ("newString", "new_string"))) is not None
    )


def _applied(text: str, edits: tuple[Edit, ...], report: Object) -> str | None:
    """Applies the edits. Returns None unless the result has as many lines as the client's own patch leaves."""
    lines = text.count("\n")
    for edit in edits:
        before, after = edit.before or "", edit.after or ""
        if before not in text or (text and not before):
            return None
        if not after and not before.endswith("\n") and f"{before}\n" in text:
            before += "\n"  # The client takes the line's end with what it deletes.
        text = text.replace(before, after, -1 if edit.everywhere else 1)
    patch = [as_text(line)[:1] for hunk in as_objects(report.get("structuredPatch")) for line in _lines(hunk)]
    agrees = not patch or "\\" in patch or text.count("\n") - lines == patch.count("+") - patch.count("-")
    return text if agrees else None


def _lines(hunk: Object) -> list[object]:
    return lines if isinstance(lines := hunk.get("lines"), list) else []
