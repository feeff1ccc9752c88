"""The parameters and results of the questions on cost."""

from typing import Literal, TypedDict

from asz_collector.queries.types import Named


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
    size: int  # Its tokens, once.
    calls: int  # That carried it.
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
