"""What a rule is given, and how rules are registered and run."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from asz_assembler.model import Relation, Step, StepKind, Talk, stable_id
from asz_assembler.records import Category, Outcome
from asz_collector.core.settings.checks import DEFAULTS, Thresholds
from asz_collector.projections.checks.wording import Wording
from asz_collector.projections.totals import is_tool_call

MAX_CITED_STEPS = 50


@dataclass
class Trajectory:
    """A long run of one stream's steps, usually all of them, without the history that it inherited."""

    stream: str
    steps: Sequence[Step]
    talks: Sequence[Talk]
    last_talk: int  # The number of the last Talk in the whole stream.
    relations: Collection[Relation]  # Those of the whole session.
    session_cost: float  # In US dollars; 0 unless these steps end the stream.
    wording: Wording = field(default_factory=Wording)
    is_partial: bool = False  # The stream's own record is missing, so a missing result or reply means nothing.

    @cached_property
    def tools(self) -> list[Step]:
        return [step for step in self.steps if is_tool_call(step)]

    @cached_property
    def commands(self) -> list[Step]:
        """The tool calls, with the calls that ran inside a script in place of that script."""
        return [step for step in self.steps if step.request and not _only_holds_calls(step)]

    def of_kind(self, kind: StepKind) -> list[Step]:
        return [step for step in self.steps if step.kind is kind]

    def is_last_talk(self, number: int) -> bool:
        return number >= self.last_talk


def _only_holds_calls(step: Step) -> bool:
    is_script = step.request is not None and step.request.category is Category.SCRIPT
    return is_script and step.inner_calls > 0 and (step.cause is not None or step.outcome is not Outcome.ERROR)


class Match(NamedTuple):
    message: str
    steps: Sequence[Step]  # At least one.
    provisional: bool = False  # It does not count as a finding while the session is running.
    recovered: bool | None = None  # Whether the agent got past it; None where that has no meaning.
    guess: bool = False  # It was inferred from the words that a person chose.


class Finding(Struct, frozen=True, array_like=True):
    id: str
    rule: str
    message: str
    stream: str
    steps: tuple[str, ...]
    time: int | None
    provisional: bool
    recovered: bool | None = None
    guess: bool = False
    count: int = 1  # How often the same thing happened.


Check = Callable[[Trajectory, float], Iterable[Match]]


RULES: dict[str, Check] = {}


def rule(check: Check) -> Check:
    """Registers a function under its name, which is also its key in `DEFAULTS` and under `checks` in asz.yaml."""
    RULES[check.__name__] = check
    DEFAULTS.setdefault(check.__name__, 1)
    return check


def evaluate(trajectory: Trajectory, limits: Thresholds) -> Iterator[Finding]:
    for name, threshold in limits.items():
        for match in RULES[name](trajectory, threshold):
            cited = tuple(step.id for step in match.steps[:MAX_CITED_STEPS])
            identity = stable_id(f"{name}/{cited[0]}")
            yield Finding(
                identity,
                name,
                match.message,
                trajectory.stream,
                cited,
                match.steps[0].time,
                match.provisional,
                match.recovered,
                match.guess,
            )


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """Merges the findings that have the same message into one, with their count and all their steps."""
    merged: dict[tuple[str, str, bool], Finding] = {}
    for finding in findings:
        key = finding.rule, finding.message, finding.provisional
        first = merged.setdefault(key, finding)
        if first is not finding:
            cited = (*first.steps, *finding.steps)[:MAX_CITED_STEPS]
            merged[key] = replace(first, steps=cited, count=first.count + 1)
    return list(merged.values())
