"""Two groups of sessions or Talks side by side, with intervals so that noise does not read as a change."""

import math
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import zip_longest
from statistics import fmean, median

from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import SessionKey
from asz_collector.features.compare import intervals, verdicts
from asz_collector.features.compare.samples import Sample, read_samples
from asz_collector.features.compare.types import (
    Compared,
    Comparison,
    Member,
    PairedTalk,
    Side,
    Sides,
    Summary,
    TalkPair,
    Verdict,
)
from asz_collector.queries import filter_values
from asz_collector.queries.arguments import grouped, parse
from asz_collector.queries.lookup import SessionCache, link_ids
from asz_collector.queries.parameters import Filters, Paging, listed
from asz_collector.queries.session.outline import outline
from asz_collector.queries.session.parameters import Outlining
from asz_collector.queries.totals.measures import MEASURES
from asz_collector.queries.view import View

CONFIDENCE = 0.95
MAX_MEMBERS = 200
PAIRED_TALKS = 200
TALK_CHARACTERS = 2000

_TOTALS = (
    *("failed_talks", "errors", "failed_test_runs", "cost", "tokens", "active_ms"),
    *("talks", "llm_calls", "tool_calls", "tool_rejections"),
)
# These leave a lower bound, which still counts. Any other gap makes a figure unknown.
_LOWER_BOUNDS = ("calls_with_incomplete_usage", "missing_children")
_NAMES = {"findings": "Findings", "latency": "Duration of a Talk"}
_ALIASES = {"failures": "errors", "cost_usd": "cost", "duration": "latency"}
_ORIGINS = {"person": "by people", "judge": "a model's opinion", "app": "by the app"}
_LOWER_IS_BETTER = ("wasted-effort",)  # Of the rubrics that asz ships.


class _Group:
    def __init__(self, view: View, name: str, given: str, sides: Sides, shared: Filters) -> None:
        own = _filters(name, given, shared)
        self.given, self.notes = given, list(filter_values.notes(view, own).values())
        self.samples = read_samples(view, [shared, filter_values.resolved(view, own)], sides.unit)
        self.values: defaultdict[str, list[tuple[Sample, float]]] = defaultdict(list)  # By measure, where it is known.
        for sample in self.samples:
            for key, value in _figures(sample).items():
                self.values[key].append((sample, value))

    def amounts(self, key: str) -> list[float]:
        return [value for _, value in self.values.get(key, ())]


def compare(view: View, sides: Sides, shared: Filters) -> Comparison:
    """Compares two groups. The intervals of the differences hold jointly, since many measures are looked at."""
    a, b = _Group(view, "a", sides.a, sides, shared), _Group(view, "b", sides.b, sides, shared)
    keys = [key for key in _TOTALS if key != "talks" or sides.unit == "session"]
    keys += ["findings", *sorted({*a.values, *b.values} - {*_TOTALS, "findings"})]
    measure = sides.measure and _key("measure", sides.measure, keys)
    gated = [_key("fail_if_worse", name, keys) for name in listed(sides.fail_if_worse)]
    varying = [key for key in keys if len({*a.amounts(key), *b.amounts(key)}) > 1]
    # A gate names its measures beforehand, so only those share its risk of a false alarm.
    measures = [_compared(key, a, b, sides, len(gated if key in gated else varying)) for key in keys]
    is_pair = sides.unit == "session" and len(a.samples) == len(b.samples) == 1
    return {
        "summary": verdicts.summary(measures, (len(a.samples), len(b.samples)), sides.unit),
        "unit": sides.unit,
        "measure": measure,
        "a": _side(view, a, measure),
        "b": _side(view, b, measure),
        "in_both": _overlap(a.samples, b.samples),
        "confidence": CONFIDENCE,
        "measures": measures,
        "talks": _paired_talks(view, [*a.samples, *b.samples]) if is_pair else None,
        "gate": verdicts.gate([it for it in measures if it["key"] in gated], sides.unit) if gated else None,
    }


def _filters(name: str, given: str, shared: Filters) -> Filters:
    lexer = shlex.shlex(given, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        words = [it.partition("=") for it in lexer]
    except ValueError:
        raise BadRequest(f"{name}: a quote is not closed") from None
    pairs = [(key.lower(), value) if equals else ("session", key) for key, equals, value in words]
    known = Filters.__struct_fields__
    if not pairs or not all(key in known and value for key, value in pairs):
        names = ", ".join(it for it in known if it != "tz")
        raise BadRequest(f"{name}: expected a session's id, or NAME=VALUE such as attr=service.version=2, of {names}")
    return parse(Filters, {"tz": shared.tz, **grouped(pairs)})


def _key(parameter: str, given: str, keys: Collection[str]) -> str:
    """Resolves a measure's name. A score can be given by its name alone, if only one kind of author has given it."""
    if (key := _ALIASES.get(given, given)) in keys:
        return key
    scores = [it for it in keys if _score_name(it) == given.removeprefix("score:")]
    if len(scores) != 1:
        raise BadRequest(f"{parameter}: expected one of {', '.join(scores or keys)}")
    return scores[0]


def _score_name(key: str) -> str | None:
    return key.split(":", 2)[2] if key.startswith("score:") else None


def _figures(sample: Sample) -> dict[str, float]:
    figures = {"findings": sample.sums["findings"], **sample.mean_scores()}
    for measure in map(MEASURES.__getitem__, _TOTALS):
        if not any(sample.sums[gap] for gap in measure.gaps if gap not in _LOWER_BOUNDS):
            figures[measure.key] = measure.amount(sample.sums)
    return figures | ({"latency": fmean(sample.durations)} if sample.durations else {})


def _overlap(a: Sequence[Sample], b: Sequence[Sample]) -> int:
    """Counts the samples that both sides share. Two different parts of one session do not count."""
    talk_ids = {sample.key: sample.talk_ids for sample in a}
    return sum(not sample.talk_ids.isdisjoint(talk_ids.get(sample.key, ())) for sample in b)


def _compared(key: str, a: _Group, b: _Group, sides: Sides, measures_tested: int) -> Compared:
    before, after = a.amounts(key), b.amounts(key)
    interval = intervals.of_difference(before, after, 1 - (1 - CONFIDENCE) / max(measures_tested, 1))
    too_few: Verdict = "too few Talks" if sides.unit == "talk" else "too few sessions"
    verdict: Verdict = too_few if interval is None else "no clear change"
    is_worse = None
    # Equal amounts can differ in their last bits once they are added up.
    if interval and not interval[0] <= 0 <= interval[1] and not math.isclose(fmean(before), fmean(after)):
        verdict = "higher" if interval[0] > 0 else "lower"
        higher_is_worse = _score_name(key) in (None, *_LOWER_IS_BETTER, *listed(sides.lower_is_better))
        is_worse = (verdict == "higher") == higher_is_worse
    return {
        "key": key,
        "name": _name(key),
        "a": _summary(key, a),
        "b": _summary(key, b),
        "difference": fmean(after) - fmean(before) if before and after else None,
        "interval": interval,
        "verdict": verdict,
        "is_worse": is_worse,
    }


def _name(key: str) -> str:
    if key.startswith("score:"):
        _, origin, name = key.split(":", 2)
        return f"Score {name} ({_ORIGINS.get(origin, origin)})"
    return _NAMES.get(key) or MEASURES[key].name


def _summary(key: str, group: _Group) -> Summary:
    values = group.amounts(key)
    interval = intervals.of_mean(values, CONFIDENCE)
    gaps = MEASURES[key].gaps if key in MEASURES else ()
    return {
        "sessions": len(values),
        "mean": fmean(values) if values else None,
        "median": median(values) if values else None,
        "interval": interval and (max(interval[0], 0) if min(values) >= 0 else interval[0], interval[1]),
        "lower_bound": any(sample.sums[gap] for sample, _ in group.values.get(key, ()) for gap in gaps),
    }


def _side(view: View, group: _Group, measure: str | None) -> Side:
    """Describes one side, with the samples behind one figure, the highest first. A single sample is always named."""
    found: Sequence[tuple[Sample, float | None]] = [(it, None) for it in group.samples if len(group.samples) == 1]
    if measure:
        found = sorted(group.values[measure], key=lambda pair: (-pair[1], pair[0].key))[:MAX_MEMBERS]
    links = link_ids(view, (sample.session for sample, _ in found))
    return {
        "given": group.given,
        "sessions": len({SessionKey.in_row(sample.session) for sample in group.samples}),
        "talks": sum(sample.sums["talks"] for sample in group.samples),
        "notes": group.notes,
        "members": [
            Member(
                session_id=sample.session.native_id,
                link_id=links[SessionKey.in_row(sample.session)],
                title=sample.session.title,
                talk=sample.talk,
                value=value,
            )
            for sample, value in found
        ],
    }


def _paired_talks(view: View, pair: Sequence[Sample]) -> list[TalkPair]:
    opened = [SessionCache(view).of(sample.session) for sample in pair]
    view.opened.update((it.row.owner, it.row.native_id) for it in opened)
    links = link_ids(view, (it.row for it in opened))
    lines = [
        [
            PairedTalk(**line, link_id=links[session.key])
            for line in outline(session, Outlining(), Paging(limit=PAIRED_TALKS), TALK_CHARACTERS)["talks"]
            if line["id"] in sample.talk_ids or line["inherited"]
        ]
        for session, sample in zip(opened, pair, strict=True)
    ]
    return [TalkPair(a=one, b=other) for one, other in zip_longest(*lines)]
