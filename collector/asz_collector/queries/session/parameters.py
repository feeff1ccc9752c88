"""The parameters of the questions on sessions and their parts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from asz_assembler.model import StepKind
from asz_assembler.records import MAIN, Location
from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import MAX_LIMIT, Limit, Paging

Position = Annotated[int, Meta(ge=0, le=2**60)]
StreamId = Annotated[str, about("`main` for the main agent, or the id of a sub-agent.")]
Order = Literal["asc", "desc"]
Sort = Literal[
    "activity", "started", "title", "project", "runtime", "host",
    "talks", "steps", "tokens", "errors", "cost", "active", "streams", "segments", "findings",
]  # fmt: skip


class Listing(Struct, frozen=True, kw_only=True):
    all: Annotated[bool, about("Also sessions with neither a prompt nor a sub-agent.")] = False
    sort: Annotated[Sort, about("What to sort by.", metavar="KEY")] = "activity"
    order: Annotated[Order, about("The direction of the sort.")] = "desc"
    title: Annotated[str | None, about("Only sessions whose title contains this text.")] = None
    only: Annotated[
        Literal["running", "waiting", "errors", "findings", "failed"] | None,
        about("Only sessions in this state. `failed` means that asz could not assemble them."),
    ] = None
    fold: Annotated[bool, about("Only the latest session of each conversation, sorted by its overall figures.")] = False
    conversation: Annotated[str | None, about("Only the sessions of this conversation.", metavar="ID")] = None


class TalkListing(Struct, frozen=True, kw_only=True):
    stream: StreamId = MAIN
    order: Annotated[Order, about("`desc` gives the newest Talk first.")] = "asc"


class Outlining(Struct, frozen=True, kw_only=True):
    stream: StreamId = MAIN
    first: Annotated[int, about("The number of the Talk to begin with.", ge=1, le=2**31)] = 1


class TalkId(Struct, frozen=True, kw_only=True):
    talk: Annotated[str, about("A Talk's id or the start of it. With `stream`, also its number in the outline.")]
    stream: Annotated[str | None, about("The agent whose Talks are numbered: `main`, or the id of a sub-agent.")] = None


class StepId(Struct, frozen=True, kw_only=True):
    step: Annotated[str, about("A step's id, or the start of it.")]


class Extent(Struct, frozen=True, kw_only=True):
    whole: Annotated[bool, about("Do not truncate long texts.")] = False


class StepPaging(Paging, frozen=True, kw_only=True):
    limit: Limit = MAX_LIMIT


class StepListing(Struct, frozen=True, kw_only=True):
    stream: Annotated[str | None, about("Only steps of this agent: `main`, or the id of a sub-agent.")] = None
    kind: Annotated[StepKind | None, about("Only steps of this kind.")] = None
    failed: Annotated[bool, about("Only steps that failed.")] = False


class RecordAt(Struct, frozen=True, kw_only=True):
    source: Annotated[str, about("The `source` of an evidence location.", pattern="^[0-7]?[0-9a-f]{1,15}$")]
    generation: Annotated[Position, about("The location's `generation`.")] = 0
    offset: Annotated[Position, about("The location's `offset`.")]
    length: Annotated[int, about("The location's `length`.", ge=0, le=300 << 20)]
    start: Annotated[Position, about("The character of a long record to begin with.")] = 0

    @property
    def location(self) -> Location:
        return Location(int(self.source, 16), self.generation, self.offset, self.length)


class ContentPiece(Struct, frozen=True, kw_only=True):
    part: Annotated[Literal["content", "result", "sent", "attachment"], about("Which of the step's texts.")] = "content"
    index: Annotated[Position, about("Which attachment, counted from 0.")] = 0
    start: Annotated[Position, about("The character to begin with.")] = 0


class Hops(Struct, frozen=True, kw_only=True):
    max_hops: Annotated[int, about("How many earlier sessions to follow at most.", ge=1, le=100)] = 20


class LineageQuery(Hops, frozen=True, kw_only=True):
    session_id: Annotated[str, about("The session's whole id.")] = ""
