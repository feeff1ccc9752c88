"""Recognises the telemetry of Copilot in VS Code, and tells which chat it belongs to."""

from collections.abc import Mapping, Sequence

from asz_collector.core.sources import SessionName
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.telemetry import Span

RUNTIME = "vscode"
CHAT = "copilot_chat.chat_session_id"
PARENT_CHAT = "copilot_chat.parent_chat_session_id"
KEYS = (CHAT, PARENT_CHAT, "service.name")  # Those that are read here.

_SERVICE = "copilot-chat"
_BACKGROUND = "background-"


def is_from_editor(attributes: Mapping[str, object], resource: Mapping[str, object]) -> bool:
    """Says whether a span is the editor's. The name of the service can be configured, so a chat's id counts too."""
    return resource.get("service.name") == _SERVICE or chat_of(attributes) is not None


def chat_of(attributes: Mapping[str, object]) -> str | None:
    """Returns a span's chat. A sub-agent's work, and the call that writes a title, belong to their parent chat."""
    return label(attributes.get(PARENT_CHAT)) or label(attributes.get(CHAT))


def editor_session(trace: str, current: frozenset[SessionName], spans: Sequence[Span]) -> SessionName | None:
    """The one session of a trace from the editor, or None for any other trace.

    Calls that name no chat, such as those that write progress messages, go to one session for each editor window.
    """
    filed = next((it for it in current if it.runtime == RUNTIME), None)
    if filed and not filed.id.startswith(_BACKGROUND):
        return filed
    own = sorted((it for it in spans if is_from_editor(it.attributes, it.resource)), key=lambda it: it.start_ns)
    if chat := next(filter(None, (chat_of(it.attributes) for it in own)), None):
        return SessionName(RUNTIME, chat)
    if filed or not own:
        return filed
    return SessionName(RUNTIME, _BACKGROUND + (label(own[0].resource.get("session.id")) or trace))
