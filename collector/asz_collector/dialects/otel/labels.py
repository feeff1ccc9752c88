"""The attributes by which an application describes a session."""

from collections.abc import Iterable, Iterator

from asz_assembler.facts import MAX_ATTRIBUTES, MAX_VALUES_OF_A_KEY
from asz_collector.dialects.kit.decoding import label
from asz_collector.dialects.otel.messages import text_of
from asz_collector.dialects.telemetry import Span

Labels = tuple[tuple[str, str], ...]

KEYS = ("service.version", "deployment.environment.name", "deployment.environment", "user.id")


def labels_of(span: Span, keys: Iterable[str], more: Iterable[tuple[str, object]] = ()) -> Labels:
    """Returns a span's labels. A list gives one for each of its values, an object gives none, and long ones are cut."""
    pairs = [(key, where[key]) for key in keys for where in (span.resource, span.attributes) if key in where]
    pairs += more
    return tuple(_flat(pairs))[:MAX_ATTRIBUTES] if pairs else ()


def _flat(pairs: Iterable[tuple[str, object]]) -> Iterator[tuple[str, str]]:
    for key, values in pairs:
        for value in values[:MAX_VALUES_OF_A_KEY] if isinstance(values, list) else [values]:
            if isinstance(value, str | int | float) and (name := label(key)) and (text := label(text_of(value))):
                yield name, text
