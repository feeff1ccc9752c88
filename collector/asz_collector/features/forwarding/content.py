"""The transcript text of a span, for a destination that asks for content. All of it is masked."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from asz_agent.privacy.redaction import Masker
from asz_assembler.model import Step, StepKind
from asz_assembler.records import Ref
from asz_collector.dialects.base import Content
from asz_collector.dialects.otel.forwarded import SpanKind
from asz_collector.features.forwarding.spans import WorkSpan
from asz_collector.projections.texts import Texts

MAX_TEXT = 64_000  # Characters of one prompt, reply, result or set of arguments.
MAX_MESSAGES = 512_000  # Characters of all input messages of a span, or of all parts of its output.
MAX_ERROR = 2000

_PARTS = {StepKind.TEXT: "text", StepKind.THINKING: "reasoning"}
_CUT = " [cut by asz]"


class SpanContent:
    def __init__(self, texts: Texts, masker: Masker) -> None:
        self._texts, self._masker = texts, masker

    def attributes(self, work: WorkSpan) -> dict[str, str | None]:
        step, talk = work.step, work.talk.talk
        plain: dict[str, str | None] = {}
        if work.kind is SpanKind.TALK:
            sent, written = self._message("user", talk.input), self._text_parts("text", talk.reply)
            # Phoenix shows only these as the input and output of an agent's span.
            plain = {"input.value": self._text(talk.input), "output.value": self._text(talk.reply)}
        elif work.kind is SpanKind.MODEL_CALL:
            sent = [message for earlier in work.new_messages for message in self._sent(earlier)]
            written = [part for own in work.written for part in self._written(own)]
        elif work.kind is SpanKind.TOOL and step:
            arguments = self._arguments(step)
            return {
                "gen_ai.tool.call.arguments": arguments if isinstance(arguments, str | None) else _json(arguments),
                "gen_ai.tool.call.result": self._text(step.result),
            }
        else:
            return {}
        reason = "tool_call" if any(part["type"] == "tool_call" for part in written) else "stop"
        reply = {"role": "assistant", "parts": list(_within_limit(written)), "finish_reason": reason}
        return plain | {
            "gen_ai.input.messages": _json(list(_within_limit(sent))) if sent else None,
            "gen_ai.output.messages": _json([reply]) if written else None,
        }

    def error(self, work: WorkSpan) -> str | None:
        step = work.step
        return self._text(step.result if work.kind is SpanKind.TOOL else step.content, MAX_ERROR) if step else None

    def reason(self, details: str | None) -> str | None:
        reason = msgspec.json.decode(details).get("reason") if details else None
        return self._masked(reason, MAX_TEXT) if isinstance(reason, str) else None

    def _sent(self, step: Step) -> list[dict[str, Any]]:
        if step.request is None:
            return self._message("user", step.content)
        part = {"type": "tool_call_response", "id": step.key, "response": self._text(step.result)}
        return [] if part["response"] is None else [{"role": "tool", "parts": [part]}]

    def _written(self, step: Step) -> list[dict[str, Any]]:
        if step.request:
            return [{"type": "tool_call", "id": step.key, "name": step.name, "arguments": self._arguments(step)}]
        return self._text_parts(_PARTS[step.kind], step.content) if step.kind in _PARTS else []

    def _message(self, role: str, ref: Ref | None) -> list[dict[str, Any]]:
        parts = self._text_parts("text", ref)
        return [{"role": role, "parts": parts}] if parts else []

    def _text_parts(self, kind: str, ref: Ref | None) -> list[dict[str, Any]]:
        text = self._text(ref)
        return [{"type": kind, "content": text}] if text else []

    def _arguments(self, step: Step) -> Any:
        """Returns a tool's arguments as JSON values, or as text if they had to be cut."""
        content = self._content(step.content)
        if content.arguments is None:
            return content.text and self._masked(content.text, MAX_TEXT)
        text = self._masked(_json(content.arguments), MAX_TEXT)
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return text

    def _text(self, ref: Ref | None, limit: int = MAX_TEXT) -> str | None:
        text = self._content(ref).text
        return text and self._masked(text, limit)

    def _content(self, ref: Ref | None) -> Content:
        return (self._texts.content(ref) if ref else None) or Content()

    def _masked(self, text: str, limit: int) -> str:
        """Masks a text and then cuts it, in that order, since half of a secret would not be recognised."""
        masked = self._masker.mask(text.encode())[0].decode(errors="replace")
        return masked if len(masked) <= limit else masked[:limit] + _CUT


def _within_limit(items: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    size = 0
    for item in items:
        if (size := size + len(_json(item))) <= MAX_MESSAGES:
            yield item


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
