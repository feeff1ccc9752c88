"""The types that the answers of many features share. They load without the store."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Values

Json = dict[str, Any]
Known = Literal["observed", "inferred"]


class Named(TypedDict):
    session_id: str
    link_id: str  # The id to use in a route.
    runtime: str
    title: str | None
    project: str | None


class Quote(TypedDict):
    step: str
    text: str


class Prompt(TypedDict):
    step: str
    text: str
    time: str | None
    qualification: Known
    # For a prompt such as "yes" or "do 1 and 2", which says nothing alone. Both are inferred.
    proposal: NotRequired[Quote]  # What the agent had just proposed.
    request: NotRequired[Quote]  # The latest earlier prompt that stands alone.


def marked(known: Known) -> str:
    """Returns the suffix that marks a line of text as inferred."""
    return " (inferred)" if known == "inferred" else ""


class Upgrade(TypedDict):
    behind: int
    total: int


class FindingListing(Struct, frozen=True, kw_only=True):
    rule: Annotated[Values, about("Only this rule's findings.")] = None


class Finding(TypedDict):
    id: str
    rule: str
    message: str
    recovered: bool | None
    guess: bool
    count: int  # How often it happened.
    session_id: str
    link_id: str
    title: str | None
    stream: str
    steps: list[str]
    time: str | None


class JudgedShare(TypedDict):
    """How much of a session a judge was shown."""

    steps: int
    of_steps: int
    share_of_text: float
    reduction: str | None


class DescribedAnnotation(TypedDict):
    """An annotation as the API gives it. A score has `label` and `reason`, and a judge's verdict has all the keys."""

    id: str
    kind: Literal["title", "star", "tag", "note", "score"]
    name: str | None
    value: str | float | bool
    author: str
    origin: Literal["person", "judge", "app"]
    step: str | None
    time: str | None
    label: NotRequired[str | None]
    reason: NotRequired[str | None]
    cited_steps: NotRequired[list[str]]
    model: NotRequired[str]
    rubric_version: NotRequired[str]
    seen: NotRequired[JudgedShare]
    stale: NotRequired[bool]


class Task(TypedDict):
    text: str
    status: str
    step: str  # The step that last set it.


class RanCommand(TypedDict):
    step: str
    command: str
    outcome: str
    error: str | None


class Note(TypedDict):
    text: str
    step: str
