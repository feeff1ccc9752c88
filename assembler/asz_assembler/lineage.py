"""Decides from evidence alone how sessions descend from each other, and which is credited with shared history."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from asz_assembler.records import Kinship, Origin, Resolution, SessionFacts


class Link(Struct, frozen=True, array_like=True, omit_defaults=True):
    """Where a session came from. It is unresolved while the parent is unnamed or absent."""

    relation: Kinship
    parent: str | None
    resolution: Resolution
    evidence: str
    candidates: tuple[str, ...] = ()

    @property
    def is_ambiguous(self) -> bool:
        return self.resolution is Resolution.EXACT_AMBIGUOUS

    @property
    def joins_conversation(self) -> bool:
        firm = self.resolution in (Resolution.EXACT_UNIQUE, Resolution.STRONG_INFERENCE)
        return firm and self.relation is Kinship.CONTINUES


class Holding(NamedTuple):
    """How a session holds a shared key."""

    is_call: bool
    copied: bool


class Member(NamedTuple):
    id: str
    facts: SessionFacts
    keys: Mapping[int, Holding]


def named_link(facts: SessionFacts, origin: Origin, parent: SessionFacts | None, has_rivals: bool) -> Link:
    """Returns the link to the parent that a session's evidence names.

    `parent` is None if that session is not stored. Rivals are other sessions that name the same chain.
    """
    if parent is None:
        return Link(origin.relation, origin.parent, Resolution.UNRESOLVED, origin.evidence)
    if origin.names_chain and has_rivals:
        return Link(origin.relation, origin.parent, Resolution.EXACT_AMBIGUOUS, origin.evidence)
    if origin.needs_handover:
        return _handover(facts, origin, parent)
    resolution = Resolution.STRONG_INFERENCE if origin.names_chain else Resolution.EXACT_UNIQUE
    return Link(origin.relation, origin.parent, resolution, origin.evidence)


def _handover(facts: SessionFacts, origin: Origin, parent: SessionFacts) -> Link:
    relation, resolution, detail = origin.relation, Resolution.EXACT_UNIQUE, f"the parent ended by {parent.end_reason}"
    if not parent.handed_over:
        relation, detail = Kinship.FORKED_FROM, "the parent did not hand over"
    elif facts.channel and parent.channel and facts.channel != parent.channel:
        relation, detail = Kinship.FORKED_FROM, "the two were started from different sources"
    elif parent.ended is not None and (facts.started or 0) < parent.ended:
        resolution, detail = Resolution.STRONG_INFERENCE, f"{detail}, though after this one began"
    return Link(relation, origin.parent, resolution, f"{origin.evidence}; {detail}")


class Family:
    """Sessions that are connected by the keys that they share, in an order that puts ancestors first.

    A call that only one member holds matters only through `has_own_calls`, so a member can grow without a new verdict.
    """

    def __init__(self, members: Iterable[Member]) -> None:
        self._members = {member.id: member for member in members}
        holders = Counter(key for member in self._members.values() for key in member.keys)
        bits = {key: 1 << bit for bit, key in enumerate(key for key, count in holders.items() if count > 1)}
        # Sets of shared calls as bit masks, which keeps the comparison of every pair cheap in a long chain.
        self._calls, self._made = dict.fromkeys(self._members, 0), dict.fromkeys(self._members, 0)
        self.has_own_calls = dict.fromkeys(self._members, False)
        for name, member in self._members.items():
            for key, held in member.keys.items():
                if held.is_call and key in bits:
                    self._calls[name] |= bits[key]
                    if not held.copied:
                        self._made[name] |= bits[key]
                elif held.is_call:
                    self.has_own_calls[name] = True
        self.order = self._ancestors_first()

    def inherited(self) -> dict[str, set[int]]:
        """Returns each member's keys that an earlier member is credited with."""
        credited: set[int] = set()
        inherited = {}
        for name in self.order:
            inherited[name] = self._members[name].keys.keys() & credited
            credited.update(self._members[name].keys)
        return inherited

    def unnamed_link(self, name: str) -> Link | None:
        """Returns the link of a member whose own evidence names no parent."""
        origin = self._members[name].facts.origin
        relation, said = (origin.relation, f"{origin.evidence}; ") if origin else (Kinship.FORKED_FROM, "")
        earlier = [other for other in self.order[: self.order.index(name)] if self._shared(other, name)]
        if prefixes := [other for other in earlier if self._is_prefix(other, name, strict=origin is None)]:
            candidates, resolution = self._nearest(prefixes, name), Resolution.STRONG_INFERENCE
            evidence = f"{said}the parent's message ids are the longest prefix of this session's"
        else:
            # A member that only has copies of the shared calls is a sibling, and no parent.
            makers = [other for other in earlier if self._made[other] & self._calls[name]]
            candidates, resolution = self._nearest(makers, name), Resolution.EXACT_AMBIGUOUS
            evidence = f"{said}both hold the same message ids and both continued, so either may be the copy"
            if origin and not any(self._made[name] & self._calls[other] for other in candidates):
                resolution, evidence = Resolution.STRONG_INFERENCE, f"{said}the parent made the calls that it copied"
        if not candidates:
            return Link(relation, None, Resolution.UNRESOLVED, origin.evidence) if origin else None
        if len(candidates) > 1 or resolution is Resolution.EXACT_AMBIGUOUS:
            return Link(relation, candidates[0], Resolution.EXACT_AMBIGUOUS, evidence, tuple(candidates))
        return Link(relation, candidates[0], resolution, evidence)

    def _ancestors_first(self) -> list[str]:
        """Orders the members. Where the evidence is silent or contradictory, the start time and then the id decide."""
        waiting = {
            name: {it for it in self._members if it != name and self._precedes(it, name)} for name in self._members
        }
        order = []
        while waiting:
            first = min(waiting, key=lambda name: (bool(waiting[name]), *self._tie_break(name)))
            order.append(first)
            del waiting[first]
            for ancestors in waiting.values():
                ancestors.discard(first)
        return order

    def _precedes(self, one: str, other: str) -> bool:
        origin, own_origin = self._members[other].facts.origin, self._members[one].facts.origin
        if origin and origin.parent == one:
            return True
        if own_origin and own_origin.parent == other:
            return False
        if self._made[one] & self._calls[other] & ~self._made[other]:
            return True
        # A fork that has made no call yet is a prefix of its own parent.
        may_be_copy = origin.parent is None if origin else own_origin is None
        return may_be_copy and self._is_prefix(one, other, strict=True)

    def _tie_break(self, name: str) -> tuple[bool, int, str]:
        facts = self._members[name].facts
        return facts.origin is not None, facts.started or 0, name

    def _is_prefix(self, one: str, other: str, *, strict: bool) -> bool:
        within = self._calls[one] and not self.has_own_calls[one] and not self._calls[one] & ~self._calls[other]
        return bool(within) and (not strict or self.has_own_calls[other] or self._calls[one] != self._calls[other])

    def _shared(self, one: str, other: str) -> int:
        return (self._calls[one] & self._calls[other]).bit_count()

    def _nearest(self, others: list[str], name: str) -> list[str]:
        most = max((self._shared(other, name) for other in others), default=0)
        return [other for other in others if self._shared(other, name) == most]
