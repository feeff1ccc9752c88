"""Reads what a person types into the search box, such as `timeout project:shop since:7d`, and suggests the rest."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from asz_collector.queries import filter_values, label_filters
from asz_collector.queries.parameters import Filters, listed
from asz_collector.queries.view import View
from asz_collector.rendering.environment import url

MAX_SUGGESTIONS = 10
MAX_CHARACTERS = 2000

# Each name in the box, with its parameter and what it selects.
NAMES = {
    "project": ("project", "a repository or folder"),
    "runtime": ("runtime", "a client or framework"),
    "branch": ("branch", "a git branch"),
    "model": ("model", "a model"),
    "tool": ("tool", "calls of a tool"),
    "tag": ("tag", "sessions with a tag"),
    "is": ("only", "running, waiting, starred and more"),
    "since": ("since", "after a date, a day or an age"),
    "until": ("until", "before a date, a day or an age"),
    "machine": ("host", "sessions from a machine"),
    "owner": ("owner", "a person's or an app's sessions"),
    "attr": ("attr", "an attribute, as KEY=VALUE"),
    "score": ("score", "a score, such as task-done<1"),
}
_PARAMETERS = {name: name for name in (*Filters.__struct_fields__, "title")} | {"not": "without"}
_PARAMETERS |= {name: parameter for name, (parameter, _) in NAMES.items()}
_STATES = {
    "running": ("only", "running"),
    "waiting": ("only", "waiting"),
    "failing": ("only", "errors"),
    "flagged": ("only", "findings"),
    "starred": ("starred", "true"),
    "unassembled": ("only", "failed"),
    "anything": ("all", "true"),
}
_PERIODS = ("today", "yesterday", "monday", "7d", "30d")
_SINGLE = ("since", "until", "tz", "only", "title", "starred", "all")
_TERM = re.compile(r"""(?:(\w+):)?("[^"]*"?|\S*)""")


class Suggestion(NamedTuple):
    text: str
    about: str
    address: str | None = None
    completion: str | None = None  # What the box holds after a suggestion that leads nowhere yet.


def read(typed: str, given: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the words that are no filter, and the parameters of `given` with the typed filters added."""
    words, parameters = [], dict(given)
    for term in _TERM.finditer(typed[:MAX_CHARACTERS]):
        name, value = (term[1] or "").lower(), term[2].strip('"')
        if name == "is" and value.lower() in _STATES:
            _add(parameters, *_STATES[value.lower()])
        elif name in _PARAMETERS and name != "is":
            _add(parameters, _PARAMETERS[name], value)
        elif term[0]:
            words.append(term[0])
    return " ".join(words), parameters


def address(path: str, words: str, parameters: Mapping[str, Any]) -> str:
    """Returns the URL for what was typed. Words are searched for in all text, under the same filters."""
    if path == "/search":
        return url(path, parameters, q=words, cursor=None)
    if not words:
        return url("/" if parameters.keys() & {"only", "title"} else path, parameters, cursor=None)
    kept = {name: it for name, it in parameters.items() if name in (*Filters.__struct_fields__, "without")}
    return url("/search", kept, q=words)


def suggestions(view: View, path: str, typed: str, given: Mapping[str, Any]) -> list[Suggestion]:
    """Suggests completions for the last term in the box."""
    before, _, last = typed[:MAX_CHARACTERS].rpartition(" ")
    name, colon, start = last.lower().partition(":")

    def of_value(name: str, value: str) -> Suggestion:
        words, parameters = read(before, given)
        _add(parameters, *(_STATES[value] if name == "is" else (_PARAMETERS[name], value)))
        return Suggestion(value, name, address(path, words, parameters))

    if colon and name in _PARAMETERS:
        found = (of_value(name, it) for it in _values(view, name) if start.strip('"') in it.lower())
        return list(islice(found, MAX_SUGGESTIONS))
    offered = [
        Suggestion(f"{it}:", about, completion=f"{before} {it}:".lstrip())
        for it, (_, about) in NAMES.items()
        if it.startswith(name)
    ]
    words, parameters = read(typed, given)
    if not (words and last):
        return offered
    searches = [
        Suggestion(words, "search all text", address(path, words, parameters)),
        Suggestion(words, "search titles only", address("/", "", {**parameters, "title": words})),
    ]
    values = (of_value(it, value) for it in NAMES for value in _values(view, it) if last.lower() in value.lower())
    return [*searches, *offered, *islice(values, MAX_SUGGESTIONS - len(searches))]


def _values(view: View, name: str) -> Iterator[str]:
    parameter = _PARAMETERS[name]
    if name == "is":
        yield from _STATES
    elif name in ("since", "until"):
        yield from _PERIODS
    elif parameter in filter_values.NAMES:
        yield from filter_values.existing(view, parameter)
    elif parameter in label_filters.NAMES:
        yield from label_filters.existing(view, parameter)


def _add(parameters: dict[str, Any], name: str, value: str) -> None:
    if value:
        parameters[name] = value if name in _SINGLE else list(dict.fromkeys([*listed(parameters.get(name)), value]))
