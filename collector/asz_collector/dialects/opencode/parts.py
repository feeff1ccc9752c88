"""What a part of a message holds, and the content that a Ref points at."""

import re

from msgspec import Struct

from asz_assembler.records import Category, Kind, Location, Outcome, Part, PartKind, Record, Ref
from asz_collector.dialects.base import Content, Edit, Image
from asz_collector.dialects.kit.decoding import epoch_ms, label
from asz_collector.dialects.kit.loose import (
    Object,
    as_integer,
    as_object,
    as_objects,
    as_text,
    at,
    first_text,
    images_of,
)
from asz_collector.dialects.kit.markup import is_wrapped, opening_tag
from asz_collector.dialects.kit.refusals import REASON, Wording
from asz_collector.dialects.kit.tools import Toolbox

_RESULT = "result"
TOOLS = Toolbox(
    {
        Category.SHELL: ("bash", "shell"),
        Category.READ: ("read",),
        Category.EDIT: ("edit", "multiedit", "apply_patch", "patch"),
        Category.WRITE: ("write",),
        Category.SEARCH: ("glob", "grep", "list"),
        Category.TODO: ("todowrite",),
        Category.QUESTION: ("question",),
        Category.WEB: ("webfetch", "websearch"),
        Category.AGENT: ("task", "subagent"),
    },
    path=("filePath", "path"),
    before=("oldString",),
    after=("newString", "content"),
    everywhere=("replaceAll",),
    patch=("patchText",),
)
WORDING = Wording(
    person=r"(?:Error: )?The user (?:dismissed this question|declined this tool call"
    r"|rejected permission to use this specific tool call"
    r"(?P<reason> with the following feedback:)?)",
    rule=r"(?:Error: )?The user has specified a rule which prevents",
)
_SHELL_NOTICE = "The following tool was executed by the user"
# The comment with which oh-my-opencode and its forks end a message of their own.
_PLUGIN_MARK = re.compile(r"<!--\s*\w{0,60}INTERNAL_INITIATOR\s*-->(?:\s*<!--[^<>]{0,80}-->)*\Z")
_TEXTS = {"text": PartKind.TEXT, "reasoning": PartKind.THINKING}


class Piece(Struct, gc=False):
    """A part without its text."""

    id: str
    location: Location
    type: str | None
    time: int | None
    part: Part | None = None
    said: Kind | None = None  # What it is in a message of the user's.
    result: Record | None = None
    child: str | None = None
    from_plugin: bool = False


def piece_of(name: str, fields: Object, location: Location) -> Piece:
    kind, state = label(fields.get("type")), as_object(fields.get("state"))
    piece = Piece(name, location, kind, epoch_ms(at(state or fields, "time", "start")))
    text = as_text(fields.get("text")).strip()
    if kind in _TEXTS and text:
        piece.part = Part(_TEXTS[kind], Ref(location))
        # A plugin writes its reminders as it would a prompt.
        is_reminder = opening_tag(text) == "system-reminder" and is_wrapped(text)
        is_from_client = fields.get("synthetic") or fields.get("ignored") or is_reminder
        if is_from_client:
            piece.said = Kind.COMMAND if text == _SHELL_NOTICE else Kind.INJECTED
        else:
            piece.said = Kind.INPUT
        piece.from_plugin = bool(_PLUGIN_MARK.search(text[-300:]))
    elif kind in ("file", "subtask"):
        piece.said = Kind.INPUT
    elif kind == "compaction" and fields.get("auto") is False:
        piece.said = Kind.COMMAND
    elif kind == "tool":
        tool = label(fields.get("callID")) or name
        request = TOOLS.request(tool, fields.get("tool"), state.get("input"))
        piece.part = Part(PartKind.TOOL_REQUEST, Ref(location), request)
        piece.child = label(at(state, "metadata", "sessionId")) if request.category is Category.AGENT else None
        piece.result = _result(piece, tool, fields) if state.get("status") in ("completed", "error") else None
    return piece


def _result(piece: Piece, tool: str, fields: Object) -> Record:
    state, location = fields["state"], piece.location
    ended = epoch_ms(at(state, "time", "end"))
    # A command that exits with an error, and a call that could not be parsed, are still "completed".
    failed = state["status"] == "error" or at(state, "metadata", "exit") or fields.get("tool") == "invalid"
    return Record(
        Kind.TOOL_RESULT,
        location,
        time=ended,
        content=Ref(location, _RESULT),
        tool=tool,
        child=piece.child,
        outcome=Outcome.ERROR if failed else Outcome.OK,
        refusal=WORDING.refusal(as_text(state.get("error")), Ref(location, REASON)),
        duration_ms=ended - piece.time if ended and piece.time and ended >= piece.time else None,
    )


def content_of(fields: Object, wanted: str) -> Content:
    state = as_object(fields.get("state"))
    if wanted == REASON:
        return Content(WORDING.reason(as_text(state.get("error"))))
    if wanted == _RESULT:
        images = _images(as_objects(state.get("attachments")))
        text, code = first_text(state, ("error", "output")), as_integer(at(state, "metadata", "exit"))
        return Content(text, edits=_written(state), images=images, exit_code=code)
    if state:
        return TOOLS.content(fields.get("tool"), state.get("input"))
    if error := as_object(fields.get("error")):
        return Content(as_text(at(error, "data", "message")) or as_text(error.get("name")))
    return Content(first_text(fields, ("text", "prompt", "filename")), images=_images([fields]))


def _images(files: list[Object]) -> tuple[Image, ...]:
    return images_of([{"image_url": file.get("url")} for file in files])


def _written(state: Object) -> tuple[Edit, ...]:
    """Returns what was really written to the file.

    The client also applies an edit whose old text only nearly matches.
    """
    match state.get("metadata"), state.get("input"):
        case {"filediff": {"file": str(path), "before": str(before), "after": str(after)}}, _:
            return (Edit(path, before, after, whole=True),)
        case {"exists": False, "filepath": str(path)}, {"content": str(after)}:
            return (Edit(path, None, after, whole=True),)
    return ()
