"""The parameters and results of the questions on search."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Struct

from asz_assembler.model import StepKind
from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Limit, Paging, Values
from asz_collector.queries.types import Named


class HitPaging(Paging, frozen=True, kw_only=True):
    """A hit's snippet is cut from the evidence, which is slow, so a page has fewer items than in other lists."""

    limit: Limit = 20


class Search(Struct, frozen=True, kw_only=True):
    q: Annotated[str, about('Words or their starts, all in one step. "Quotes" make a phrase.', metavar="TEXT")] = ""
    kind: Annotated[
        StepKind | tuple[StepKind, ...] | None,
        about("Only steps of this kind, such as input (what a person typed), text, thinking or tool.", metavar="KIND"),
    ] = None
    failed: Annotated[bool, about("Only steps that failed. The text can then be empty.")] = False
    any: Annotated[bool, about("One of the words is enough.")] = False
    without: Annotated[Values, about("Words or phrases that a step must not hold.")] = None
    sort: Annotated[Literal["newest", "relevance"], about("The order of the hits.")] = "newest"
    mode: Annotated[
        Literal["words", "meaning"],
        about("`meaning` finds Talks that say it in other words. It needs the extra `meaning`."),
    ] = "words"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind.value,) if isinstance(self.kind, StepKind) else tuple(it.value for it in self.kind or ())


class SearchHit(Named):
    stream: str
    talk: str | None
    step: str
    kind: str
    name: str | None
    in_result: bool
    failed: bool
    time: str | None
    snippet: str
    highlights: list[tuple[int, int]]


class Suggestion(TypedDict):
    q: str
    why: Literal["typo", "fewer_words", "not_as_a_phrase"]


class Indexed(TypedDict):
    talks: int
    of: int
    model: str


class Hits(TypedDict):
    hits: list[SearchHit]
    next: str | None
    suggestions: list[Suggestion]
    indexed: NotRequired[Indexed]  # Only in a search by meaning.
