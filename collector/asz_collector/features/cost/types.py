"""The parameters and results of the questions on cost."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about
from asz_collector.queries.types import Named

_LABELS = {
    "system": "System prompt and tool definitions",
    "injected": "Other injected context",
    "prompts": "Prompts",
    "replies": "Earlier replies",
    "thinking": "Earlier thinking",
    "tool_requests": "Earlier tool requests",
    "summaries": "Summaries after compaction",
    "setup:skill": "Skills",
    "setup:mcp_server": "Descriptions of MCP servers",
    "setup:instructions": "Instruction files",
    "setup:hook": "Text from hooks",
    "output": "Output of the model",
    "provider_tools": "Tools that the provider ran",
    "unexplained": "Input that the records do not explain",
}


def label_of(key: str) -> str:
    return _LABELS.get(key) or f"Results of {key.removeprefix('tool:')}"


class Part(TypedDict):
    key: str  # A tool's results are "tool:NAME".
    label: str
    tokens: int
    cost_usd: float | None


class CostlyStep(TypedDict):
    step: str
    stream: str
    key: str
    text: str
    size: int  # Its tokens, counted once.
    calls: int  # The calls that carried it.
    tokens: int
    cost_usd: float | None


class CacheMiss(TypedDict):
    step: str
    stream: str
    time: str | None
    tokens: int
    cost_usd: float | None  # Above the price of reading them.
    likely_cause: str | None


class Point(TypedDict):
    step: str
    time: str | None
    tokens: int
    cache_read: int
    compacted: bool  # Since the call before.
    missed: bool


class Growth(TypedDict):
    stream: str
    label: str | None
    calls: list[Point]


class Bill(Named):
    tokens: int
    cost_usd: float | None
    calls_without_price: int
    calls_without_usage: int
    qualification: Literal["estimated"]  # Of the split.
    parts: list[Part]
    costliest_steps: list[CostlyStep]
    cache_misses: list[CacheMiss]
    growth: list[Growth]


class OneSession(Struct, frozen=True, kw_only=True):
    id: Annotated[str | None, about("Only this session: its id, or the start of it.", metavar="ID")] = None


class SessionIds(TypedDict):
    session_id: str
    link_id: str


class CitedStep(SessionIds):
    step: str


class CostPart(TypedDict):
    key: str
    label: str
    tokens: int  # Counted once for each call that carried them.
    cost_usd: float
    in_sub_agents_usd: float
    previous_cost_usd: float | None


class CostlyPrompt(CitedStep):
    text: str
    cost_usd: float


class CostlyItem(TypedDict):
    name: str
    count: int  # How often it was read or run.
    tokens: int  # The tokens that it added in all.
    cost_usd: float  # The cost of carrying those through the later calls.
    steps: list[CitedStep]  # The costliest.


AdviceKind = Literal["cache_miss", "long_context", "file", "command", "hook", "unused"]


class Advice(TypedDict):
    kind: AdviceKind
    finding: str
    action: str
    saving_usd: float
    assumption: str  # What the estimate rests on.
    qualification: Literal["estimated"]
    steps: list[CitedStep]


class PreviousPeriod(TypedDict):
    since: str | None
    until: str | None
    sessions: int
    cost_usd: float | None


class CostReport(TypedDict):
    summary: str
    sessions: int
    cost_usd: float | None
    is_lower_bound: bool
    in_sub_agents_usd: float
    qualification: Literal["estimated"]  # Of the split.
    parts: list[CostPart]
    previous: PreviousPeriod | None  # The period of the same length that ends where this one begins.
    change: str | None
    prompts: list[CostlyPrompt]
    files: list[CostlyItem]
    commands: list[CostlyItem]
    advice: list[Advice]  # The savings overlap, so they cannot be added up.
