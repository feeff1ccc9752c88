"""Distinguishes what a person typed from what Codex wrote under the role `user`."""

import re

from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.kit.loose import Object, as_object, as_text, embedded_json, texts_of
from asz_collector.dialects.kit.markup import is_wrapped, opening_tag

NOTIFICATION = "subagent_notification"
ABORT_NOTICE = "turn_aborted"
SHELL_COMMAND = "user_shell_command"

# With these the client starts a turn of its own, such as to go on toward a goal.
_WAKING_TAGS = ("codex_internal_context", "goal_context", "heartbeat", "hook_prompt")

_INJECTED_TAGS = frozenset(
    {NOTIFICATION, ABORT_NOTICE, SHELL_COMMAND, "environment_context", "user_instructions", "user_action", "skill"}
    | {"recommended_plugins", "app-context", "INSTRUCTIONS", "collaboration_mode", "model_switch", *_WAKING_TAGS}
    | {"permissions instructions", *(f"{it}_instructions" for it in ("plugins", "apps", "skills"))}
)
_AGENTS_MD = ("# AGENTS.md instructions", "# AGENTS.md\n")
_WARNINGS = ("Warning: apply_patch was requested via", "Warning: The maximum number of unified exec processes")
_TAG = re.compile(r"\s*<(\w[\w ]{0,60})>")
_CWD = re.compile(r"<cwd>([^<\n\x00]+)</cwd>")
# What the editor extension and the app put ahead of a prompt.
_PREAMBLES = ("# Context from my IDE setup:", "# Files mentioned by the user:", "# In app browser:", "# Selected text:")
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_IMAGE_LABEL = re.compile(r"</?image\b[^>]*>")


def stated_as_typed(message: Object) -> bool | None:
    """Says whether a person typed a message, in versions that state what each part is."""
    kinds = as_object(message.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    stated = [as_text(kind) for kind in kinds if kind != "unknown"] if isinstance(kinds, list) else []
    return any(kind.startswith("user.") for kind in stated) if stated else None


def looks_injected(texts: list[str]) -> bool:
    return bool(texts) and all(map(_is_injected, texts))


def wakes(text: str) -> bool:
    """Says whether the client started a turn with this text. If words follow the element, a person has pasted it."""
    return (tag := tag_of(text)) in _WAKING_TAGS and not _words_follow(text, tag)


def is_markup(texts: list[str]) -> bool:
    return bool(texts) and all(text.startswith(_AGENTS_MD) or is_wrapped(text) for text in texts)


def tag_of(text: str) -> str | None:
    """Returns a name for injected text."""
    if match := _TAG.match(text):
        return match[1]
    return "AGENTS.md" if text.startswith(_AGENTS_MD) else opening_tag(text) or None


def cwd_in(environment_context: str) -> str | None:
    match = _CWD.search(environment_context)
    return match[1] if match else None


def reporting_child(notification: str) -> str | None:
    body = notification.strip().removeprefix(f"<{NOTIFICATION}>").removesuffix(f"</{NOTIFICATION}>")
    report = as_object(embedded_json(body))
    return label(report.get("agent_id")) or label(report.get("agent_path"))


def typed_text(content: object) -> str:
    """Returns a message without the labels of its images and the context that the client adds."""
    texts = [text for text in texts_of(content) if not _IMAGE_LABEL.fullmatch(text)]
    text = "\n".join([it for it in texts if not _is_injected(it) or _words_follow(it, tag_of(it))] or texts)
    if text.lstrip().startswith(_PREAMBLES) and (request := _REQUEST.search(text)):
        return text[request.end() :].strip()
    return text


def _is_injected(text: str) -> bool:
    return text.startswith((*_AGENTS_MD, *_WARNINGS)) or tag_of(text) in _INJECTED_TAGS


def _words_follow(text: str, tag: str | None) -> bool:
    _, closed, after = text.rpartition(f"</{tag}>")
    return bool(closed and after.strip()) and not is_wrapped(after)
