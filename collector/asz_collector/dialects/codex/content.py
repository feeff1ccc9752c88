"""The content that a Ref into a rollout points at."""

from asz_collector.core.sources import Unit
from asz_collector.dialects.base import Content
from asz_collector.dialects.codex import prompts, scripts, setup, tools
from asz_collector.dialects.codex.lines import REQUEST, Line, lines_of
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, images_of, texts_of

_CIPHERTEXT = "gAAAA"  # How a Fernet token begins.


def content_at(unit: Unit, part: str) -> Content:
    wanted, _, index = part.partition(":")
    line = next((line for line in lines_of(unit) if str(line.index) == (index or "0")), None)
    if line is None or not line.type:
        return Content()
    if wanted.startswith(scripts.INSIDE):
        return scripts.content_inside(line, wanted)
    if wanted == REQUEST or line.subtype in tools.REQUESTS:
        return tools.request_in(line).content()
    if line.subtype in tools.OUTPUTS or line.subtype in tools.EXECUTIONS:
        return scripts.readable(line).content(line.payload.get("output"))
    parts = line.payload.get("content")
    items = setup.items_in(texts_of(parts)) if line.payload.get("role") in ("user", "developer") else ()
    return Content(text=text_in(line), images=images_of(parts), setup=tuple(items))


def text_in(line: Line) -> str:
    item = line.payload
    if line.subtype == "reasoning":
        return "\n\n".join(texts_of(item.get("summary")) + texts_of(item.get("content")))
    if line.subtype == "agent_message" and "content" in item:
        return _between_agents(item)
    if line.subtype == "task_complete":
        return as_text(as_object(item.get("error")).get("message", item.get("error")))
    content = item.get("content", item.get("message"))
    if item.get("role") == "user" or line.subtype in ("user_message", "UserMessage"):
        return prompts.typed_text(content)
    return "\n".join(texts_of(content))


def _between_agents(item: Object) -> str:
    """Returns the payload of a message, or only its heading if the server encrypted the payload."""
    heading, marker, payload = "".join(texts_of(item["content"])).partition("\nPayload:\n")
    sealed = (as_text(part.get("encrypted_content")) for part in as_objects(item["content"]))
    payload += "".join(text for text in sealed if not text.startswith(_CIPHERTEXT))
    return (payload or heading) if marker else heading + payload
