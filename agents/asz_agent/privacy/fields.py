"""How a runtime says which fields give its records their structure.

Masking never changes those fields, and `content: none` keeps nothing else. A runtime lists them with `fields` and
`text`. A list has no entry of its own: its items are all read as the field that holds it.
"""

import enum
import functools
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

Span = tuple[int, int]

ANY_KEY = "*"


class Role(enum.Enum):
    STRUCTURE = enum.auto()  # An id, type, time, model or tool name. It is never masked, and always kept.
    COUNT = enum.auto()  # Like STRUCTURE, for a number or a flag. Anything else in its place is text.
    NAME = enum.auto()  # A folder or a branch. It is always kept, but a secret in it is masked.
    TEXT = enum.auto()  # Only its markers are kept, and a stand-in shows that there was more.
    OBJECT = enum.auto()  # Only the keys that are listed are kept. Anything else in its place is text.


@dataclass(eq=False)
class Field:
    role: Role  # What a string or a number in this place is.
    keys: dict[str, "Field"] = field(default_factory=dict)  # What an object in this place holds.
    json: "Field | None" = None  # What a string holds, if that is JSON.
    openings: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    siblings: tuple[str, ...] = ()  # If there are any, the field counts only in an object that has one of these keys.
    keeps_lengths: bool = False  # The dialect needs to know how long the texts in this record or object were.

    def beside(self, siblings: str) -> "Field":
        """Makes the field count only beside one of these keys.

        For example, `id` is structure in a tool call and text in its output.
        """
        return replace(self, siblings=tuple(siblings.split()))

    def holding(self, other: "Field") -> "Field":
        """Returns a field that is read as this one where it is a string, and as `other` where it is an object."""
        return replace(self, keys=other.keys)

    def child(self, key: str, present: Container[str]) -> "Field | None":
        """Returns the field for a key of an object, if it is listed. `present` are all the keys of that object."""
        found = self.keys.get(key) or self.keys.get(ANY_KEY)
        return None if found and found.siblings and not any(it in present for it in found.siblings) else found

    @property
    def has_markers(self) -> bool:
        """Whether a part of a string in this place can be structure."""
        return bool(self.json or self.openings or self.markers)

    def markers_in(self, text: str) -> Iterator[Span]:
        """Yields the spans of a text that are structure."""
        opening, marker = self._patterns
        position = 0
        if opening and (match := opening.match(text)):
            position = match.end()
            yield from _outside_groups(match)
        if marker:
            for match in marker.finditer(text, position):
                yield from _outside_groups(match)

    @functools.cached_property
    def _patterns(self) -> tuple[re.Pattern[str] | None, ...]:
        return tuple(re.compile("|".join(it), re.ASCII) if it else None for it in (self.openings, self.markers))


STRUCTURE = Field(Role.STRUCTURE)
NAME = Field(Role.NAME)
TEXT = Field(Role.TEXT)
COUNT = Field(Role.COUNT)
COUNTS = Field(Role.COUNT)  # Numbers under any keys, at any depth.
COUNTS.keys[ANY_KEY] = COUNTS


def fields(structure: str = "", /, **others: Field) -> Field:
    """Declares an object. `structure` lists the keys of its STRUCTURE fields, separated by spaces."""
    return Field(Role.OBJECT, dict.fromkeys(structure.split(), STRUCTURE) | others)


def text(*openings: str, markers: tuple[str, ...] = (), json: Field | None = None) -> Field:
    """Declares a text from which a dialect needs fixed words or an id, such as an exit code.

    `openings` are regular expressions that match at its start, and `markers` match anywhere. What their groups match is
    text again, so `Denied: (.*) is protected` keeps no file name.
    """
    return Field(Role.TEXT, openings=openings, markers=markers, json=json)


def one_of(words: str) -> Field:
    """Declares a field that is structure only where it has one of these values."""
    return text(rf"(?:{'|'.join(words.split())})\Z")


def tags(names: str) -> str:
    """Returns a marker for the opening and closing tags with these names, without their attributes."""
    return rf"</?(?:{'|'.join(names.split())})(\s[^<>]{{0,2000}}?)?/?>"


def _outside_groups(match: re.Match[str]) -> Iterator[Span]:
    position = match.start()
    for start, end in map(match.span, range(1, (match.lastindex or 0) + 1)):
        if start >= position:
            yield position, start
            position = end
    yield position, match.end()
