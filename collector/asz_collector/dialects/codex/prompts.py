"""Tells what a person typed from what Codex wrote under the role `user`."""

import re

from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import Object, as_object, as_text, embedded_json, texts_of
from asz_collector.dialects.kit.markup import is_wrapped, opening_tag

NOTIFICATION = "subagent_notification"
ABORT_NOTICE = "turn_aborted"
SHELL_COMMAND = "user_shell_command"

# With these the client starts a turn of its own, such as to go on toward a goal.
WAKING_TAGS = ("codex_internal_context", "goal_context", "heartbeat", "hook_prompt")

_INJECTED_TAGS = frozenset(
    {NOTIFICATION, ABORT_NOTICE, SHELL_COMMAND, "environment_context", "user_instructions", "user_action", "skill"}
    | {"recommended_plugins", *WAKING_TAGS}
)
_AGENTS_MD = "# AGENTS.md instructions"
_TAG = re.compile(r"\s*<(\w[\w ]{0,60})>")
_CWD = re.compile(r"<cwd>([^<\n\x00]+)</cwd>")
_IDE_CONTEXT = "# Context from my IDE setup:"
_IDE_REQUEST = "## My request for Codex:"
_IMAGE_LABEL = re.compile(r"</?image\b[^>]*>")


def stated_as_typed(message: Object) -> bool | None:
    """Whether a person typed it, in versions that state what each part is."""
    kinds = as_object(message.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    stated = [as_text(kind) for kind in kinds if kind != "unknown"] if isinstance(kinds, list) else []
    return any(kind.startswith("user.") for kind in stated) if stated else None


def looks_injected(texts: list[str]) -> bool:
    return bool(texts) and all(text.startswith(_AGENTS_MD) or tag_of(text) in _INJECTED_TAGS for text in texts)


def is_markup(texts: list[str]) -> bool:
    return bool(texts) and all(text.startswith(_AGENTS_MD) or is_wrapped(text) for text in texts)


def tag_of(text: str) -> str | None:
    """A name for injected text."""
    match = _TAG.match(text)
    return match[1] if match else "AGENTS.md" if text.startswith(_AGENTS_MD) else opening_tag(text) or None


def cwd_in(environment_context: str) -> str | None:
    match = _CWD.search(environment_context)
    return match[1] if match else None


def reporting_child(notification: str) -> str | None:
    body = notification.strip().removeprefix(f"<{NOTIFICATION}>").removesuffix(f"</{NOTIFICATION}>")
    report = as_object(embedded_json(body))
    return label(report.get("agent_id")) or label(report.get("agent_path"))


def typed_text(content: object) -> str:
    """A message without the labels of its images and the editor state that the IDE extension puts before it."""
    text = "\n".join(text for text in texts_of(content) if not _IMAGE_LABEL.fullmatch(text))
    if text.lstrip().startswith(_IDE_CONTEXT) and _IDE_REQUEST in text:
        return text.partition(_IDE_REQUEST)[2].strip()
    return text
