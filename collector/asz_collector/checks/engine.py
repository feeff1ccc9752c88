"""What a rule is given, and how rules are registered and run."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from asz_assembler.model import Relation, Step, StepKind, Talk, stable_id
from asz_collector.totals import is_tool_call

MAX_CITED_STEPS = 50

Thresholds = Mapping[str, float]
"""The rules that are on, each with its threshold."""


@dataclass
class Trajectory:
    """A long run of one stream's steps, usually all of them, without the history that it inherited."""

    stream: str
    steps: Sequence[Step]
    talks: Sequence[Talk]
    last_talk: int  # The whole stream's.
    relations: Collection[Relation]  # The whole session's.
    session_cost: float  # In US dollars; 0 unless these steps end the stream.

    @cached_property
    def tools(self) -> list[Step]:
        return [step for step in self.steps if is_tool_call(step)]

    def of_kind(self, kind: StepKind) -> list[Step]:
        return [step for step in self.steps if step.kind is kind]

    def is_last_talk(self, number: int) -> bool:
        return number >= self.last_talk


class Sighting(NamedTuple):
    message: str
    steps: Sequence[Step]  # One at least.
    provisional: bool = False  # It is no finding while the session is running.


class Finding(Struct, frozen=True, array_like=True):
    id: str
    rule: str
    message: str
    stream: str
    steps: tuple[str, ...]
    time: int | None
    provisional: bool


Check = Callable[[Trajectory, float], Iterable[Sighting]]


class Rule(NamedTuple):
    check: Check
    default: float


RULES: dict[str, Rule] = {}


def rule(default: float = 1) -> Callable[[Check], Check]:
    """Registers a function under its name, which is also its key under `checks` in asz.yaml."""

    def register(check: Check) -> Check:
        RULES[check.__name__] = Rule(check, default)
        return check

    return register


def thresholds(configured: Mapping[str, float | bool]) -> Thresholds:
    for name, value in configured.items():
        if name not in RULES:
            raise ValueError(f"checks: {name!r} is no rule; expected one of {', '.join(RULES)}")
        if not isinstance(value, bool) and not value > 0:
            raise ValueError(f"checks: {name} must be a number above 0, or false to turn the rule off")
    chosen = {name: configured.get(name, True) for name in RULES}
    return {name: float(RULES[name].default if it is True else it) for name, it in chosen.items() if it is not False}


def evaluate(trajectory: Trajectory, limits: Thresholds) -> Iterator[Finding]:
    for name, threshold in limits.items():
        for message, steps, provisional in RULES[name].check(trajectory, threshold):
            cited = tuple(step.id for step in steps[:MAX_CITED_STEPS])
            identity = stable_id(f"{name}/{cited[0]}")
            yield Finding(identity, name, message, trajectory.stream, cited, steps[0].time, provisional)
