"""What derived a session: the version of each part of the work, and the settings that it used."""

import functools
from typing import NamedTuple

import msgspec

from asz_collector.core.keys import digest
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules

FILING, STRUCTURE = "filing", "structure"

# Raise it when a dialect files the same source under other sessions.
FILING_VERSION = 2
# Raise it when a dialect or the assembler makes something else of the same evidence. When a projection is removed,
# raise it by more than that one's version, so that the sum still grows.
STRUCTURE_VERSION = 2


class Derivation(NamedTuple):
    version: int  # The sum of the parts' versions, which orders releases. The first release's is 0.
    parts: str  # A word for each part: its name, its version and a digest of its settings.

    def redone(self, stored: str) -> frozenset[str]:
        """Returns the names of the parts to do again in a session that `stored` derived."""
        return _redone(self.parts, stored)

    def filed(self, stored: str) -> str:
        """Returns the parts of that session once its sources are filed again."""
        return " ".join([self.parts.split()[0], *(it for it in stored.split() if _name(it) != FILING)])


def derivation(rules: Rules) -> Derivation:
    parts = [
        (FILING, FILING_VERSION, rules.otlp.separate_services or None),
        (STRUCTURE, STRUCTURE_VERSION, (*rules.pacing, *rules.otlp.attributes)),
    ]
    used = [*parts, *((it.name, it.version, it.settings(rules)) for it in PROJECTIONS)]
    words = (f"{name}:{version}{_mark(settings)}" for name, version, settings in used)
    return Derivation(sum(version for _, version, _ in used), " ".join(words))


def _mark(settings: object) -> str:
    if settings is None:
        return ""
    return f":{digest(msgspec.json.encode(settings, order='deterministic').decode()) % 2**32:x}"


def _name(word: str) -> str:
    return word.partition(":")[0]


@functools.lru_cache(maxsize=64)
def _redone(wanted: str, stored: str) -> frozenset[str]:
    names = frozenset(map(_name, set(wanted.split()) - set(stored.split())))
    # Every projection reads through the dialect. The structure's settings only move Segments and add labels.
    is_same_code = f"{STRUCTURE}:{STRUCTURE_VERSION}:" in stored
    return names if is_same_code else names | {_name(it) for it in wanted.split()[1:]}
