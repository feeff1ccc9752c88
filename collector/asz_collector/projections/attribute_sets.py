"""Gives each Talk its set of attributes. Totals are kept by that set, so that a filter selects single Talks."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from asz_assembler.structure import Numbered, Structure
from asz_collector.core.keys import digest

APP, VERSION = "service.name", "service.version"

Pairs = tuple[tuple[str, str], ...]


class AttributeSet(NamedTuple):
    id: int = 0  # A digest of the pairs, or 0 for none.
    pairs: Pairs = ()
    app: str = ""
    version: str = ""


NO_ATTRIBUTES = AttributeSet()


class AttributeSets:
    """A Talk has the attributes that it states, and those of its session whose keys no Talk states."""

    def __init__(self) -> None:
        self.of_session = NO_ATTRIBUTES
        self.known = {0: NO_ATTRIBUTES}
        self.uses: Counter[int] = Counter()
        self.changed: set[int] = set()  # The ids whose number of uses has changed.
        self._of_talks: dict[Numbered, AttributeSet] = {}
        self._stated_keys: Counter[str] = Counter()

    def of_talk(self, stream: str, number: int) -> AttributeSet:
        return self._of_talks.get((stream, number), NO_ATTRIBUTES)

    def differences(self, structure: Structure) -> dict[Numbered, AttributeSet]:
        """Takes in the structure's changes, and returns the Talks whose set is now another. `assign` stores them."""
        self.changed.clear()
        for key, old in structure.talks.before.items():
            new = structure.talks.get(key)
            self._stated_keys.subtract(name for name, _ in (old.attributes if old else ()))
            self._stated_keys.update(name for name, _ in (new.attributes if new else ()))
        common = self._set_of(pair for pair in structure.facts.attributes if not self._stated_keys[pair[0]])
        keys = structure.talks.before.keys()
        if common != self.of_session:
            self._count(self.of_session, common)
            self.of_session, keys = common, (structure.talks | structure.talks.before).keys()
        found = {}
        for key in keys:
            talk = structure.talks.get(key)
            own = self._set_of((*talk.attributes, *common.pairs)) if talk and talk.attributes else common
            if (wanted := own if talk else NO_ATTRIBUTES) != self.of_talk(*key):
                found[key] = wanted
        return found

    def assign(self, sets: dict[Numbered, AttributeSet]) -> None:
        for key, wanted in sets.items():
            self._count(self.of_talk(*key), wanted)
            self._of_talks[key] = wanted

    def _count(self, old: AttributeSet, new: AttributeSet) -> None:
        self.uses[old.id] -= 1
        self.uses[new.id] += 1
        self.changed |= {old.id, new.id}

    def _set_of(self, given: Iterable[tuple[str, str]]) -> AttributeSet:
        """Returns the set for these pairs. A Talk belongs to one app and one version, so of several the first wins."""
        pairs = list(given)
        first = dict(reversed(pairs))
        kept = sorted({(key, first[key] if key in (APP, VERSION) else value) for key, value in pairs})
        set_id = digest(*(word for pair in kept for word in pair)) if kept else 0
        if set_id not in self.known:
            self.known[set_id] = AttributeSet(set_id, tuple(kept), first.get(APP, ""), first.get(VERSION, ""))
        return self.known[set_id]
