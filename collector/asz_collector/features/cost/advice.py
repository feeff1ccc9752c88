"""What to change so that the work costs less, priced from the calls that were really made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from asz_collector.core.counters import NANO
from asz_collector.core.figures import compact, counted, dollars
from asz_collector.core.keys import SessionKey
from asz_collector.features.cost.items import Item, Items
from asz_collector.features.cost.types import Advice, AdviceKind
from asz_collector.projections.cost import CACHE_MISS, LONG_CONTEXT, LONG_CONTEXT_TOKENS, RESTART_TOKENS
from asz_collector.projections.stream_costs import PAUSE
from asz_collector.queries.cost_rows import SETUP_KINDS, setup_uses
from asz_collector.store.schema.cost import cost_items

# A smaller saving, in dollars or as a share of the bill, is not worth a change.
MIN_SAVING_USD, MIN_SAVING_SHARE = 0.05, 0.003
LARGE_TOKENS, TRIMMED_TOKENS = 4000, 2000
FRESH_CONTEXT_TOKENS = 50_000
MIN_REPEATS = 3
MIN_UNUSED_SESSIONS = 3
MAX_OF_A_KIND = 3
MAX_NAMED = 8

_COLUMN = cost_items.c
_SETUP_NOUNS = {"skill": "skill", "mcp_server": "MCP server"}


def advise(items: Items, bill_usd: float) -> list[Advice]:
    """Returns advice, the largest saving first."""
    advisor = _Advisor(items, max(MIN_SAVING_USD, MIN_SAVING_SHARE * bill_usd) * NANO)
    kinds = advisor.pauses, advisor.long_contexts, advisor.files, advisor.commands, advisor.hooks, advisor.unused
    return sorted((advice for kind in kinds for advice in kind()), key=lambda advice: -advice["saving_usd"])


class _Advisor:
    def __init__(self, items: Items, min_saving: float) -> None:
        self._items, self._min_saving = items, min_saving

    def pauses(self) -> Iterator[Advice]:
        if rows := self._items.rows(CACHE_MISS, _COLUMN.role == PAUSE):
            yield from self._advice(
                "cache_miss",
                rows,
                _above(rows, FRESH_CONTEXT_TOKENS),
                f"After a pause of 5 minutes or more, {counted(len(rows), 'call')} missed the cache and sent "
                f"about {_mean_size(rows)} tokens again. That cost {_cost(rows)} extra.",
                "Compact before you step away from a long session, or continue in a new one from `asz brief ID`.",
                f"no more than {FRESH_CONTEXT_TOKENS:,} tokens are sent again",
            )

    def long_contexts(self) -> Iterator[Advice]:
        if rows := self._items.rows(LONG_CONTEXT, _COLUMN.cost > 0):
            yield from self._advice(
                "long_context",
                rows,
                sum(row.cost for row in rows),
                f"In {_sessions(rows)}, {counted(len(rows), 'context')} grew past {compact(LONG_CONTEXT_TOKENS)} "
                f"tokens and went on for so long that compacting would have paid. "
                "Each call pays for all of its context.",
                f"Compact at about {compact(LONG_CONTEXT_TOKENS)} tokens, and start a new session for a new task.",
                f"each compaction is paid for, and leaves the system prompt and {RESTART_TOKENS:,} tokens",
            )

    def files(self) -> Iterator[Advice]:
        for name, rows in self._large("file", MIN_REPEATS):
            yield from self._advice(
                "file",
                rows,
                _above(rows, TRIMMED_TOKENS),
                f"`{name}` was read in large pieces {len(rows)} times in {_sessions(rows)}, about {_mean_size(rows)} "
                f"tokens each. Carrying those cost {_cost(rows)}.",
                "Split the file, or tell the agent in its instructions to search it and read only the lines it needs.",
                f"each read adds {TRIMMED_TOKENS:,} tokens",
            )

    def commands(self) -> Iterator[Advice]:
        for name, rows in self._large("command", 1):
            yield from self._advice(
                "command",
                rows,
                _above(rows, TRIMMED_TOKENS),
                f"`{name}` printed a large output {counted(len(rows), 'time')} in {_sessions(rows)}, about "
                f"{_mean_size(rows)} tokens each. Carrying those cost {_cost(rows)}.",
                "Tell the agent in its instructions to narrow this output, or to save it to a file and search that.",
                f"each output adds {TRIMMED_TOKENS:,} tokens",
            )

    def hooks(self) -> Iterator[Advice]:
        by_cost = sorted(_by_name(self._items.rows("hook")).items(), key=lambda pair: -_above(pair[1], 0))
        for name, rows in by_cost[:MAX_OF_A_KIND]:
            yield from self._advice(
                "hook",
                rows,
                _above(rows, 0),
                f"The hook `{name}` added about {_mean_size(rows)} tokens {counted(len(rows), 'time')} in "
                f"{_sessions(rows)}. Carrying those cost {_cost(rows)}.",
                "Shorten what the hook prints, or move that text into a skill that is loaded on demand.",
                "the hook adds no text",
            )

    def unused(self) -> Iterator[Advice]:
        for kind in SETUP_KINDS:
            uses = setup_uses(self._items.view, self._items.filters, kind)
            names = [name for name, use in uses.items() if not use.uses and len(use.listed_in) >= MIN_UNUSED_SESSIONS]
            if names and (rows := self._items.rows(kind, _COLUMN.name.in_(names))):
                listed = ", ".join(f"`{name}`" for name in names[:MAX_NAMED])
                if len(names) > MAX_NAMED:
                    listed += ", …"
                yield from self._advice(
                    "unused",
                    rows,
                    _above(rows, 0),
                    f"The model was offered {counted(len(names), _SETUP_NOUNS[kind])} that it never used in these "
                    f"{_sessions(rows)}: {listed}. The descriptions cost {_cost(rows)}.",
                    f"Turn off those that you do not need here. `asz stats --by {kind}` lists all.",
                    "none of them is offered",
                )

    def _large(self, kind: str, min_count: int) -> list[tuple[str, list[Item]]]:
        groups = _by_name(self._items.rows(kind, _COLUMN.size >= LARGE_TOKENS))
        repeated = [(name, rows) for name, rows in groups.items() if len(rows) >= min_count]
        return sorted(repeated, key=lambda pair: (-_above(pair[1], TRIMMED_TOKENS), pair[0]))[:MAX_OF_A_KIND]

    def _advice(
        self, kind: AdviceKind, rows: Sequence[Item], saving: float, finding: str, action: str, assumption: str
    ) -> Iterator[Advice]:
        if saving >= self._min_saving:
            yield Advice(
                kind=kind,
                finding=finding,
                action=action,
                saving_usd=round(saving / NANO, 4),
                assumption=assumption,
                qualification="estimated",
                steps=self._items.cite(rows),
            )


def _by_name(rows: Sequence[Item]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.name].append(row)
    return groups


def _above(rows: Sequence[Item], tokens: int) -> float:
    """Returns the cost of the part of each item that is beyond this many tokens."""
    return float(sum(row.cost * (1 - tokens / row.size) for row in rows if row.size > tokens))


def _cost(rows: Sequence[Item]) -> str:
    return dollars(sum(row.cost for row in rows) / NANO)


def _mean_size(rows: Sequence[Item]) -> str:
    return compact(fmean(row.size for row in rows))


def _sessions(rows: Sequence[Item]) -> str:
    return counted(len(set(map(SessionKey.in_row, rows))), "session")
