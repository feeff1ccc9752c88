"""Splits the input of each call of one stream among what its context held, so that the parts add up exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

from asz_assembler.model import Step

SYSTEM, THINKING, UNEXPLAINED = "system", "thinking", "unexplained"
# The growth of a context is put down to its new steps up to this many times their estimate, which is rough.
MAX_STRETCH = 2

Band = tuple[int, float]
"""Tokens of a call that have one price, and that price for each."""


@dataclass(slots=True)
class Held:
    """Something in the context, and what it has come to so far."""

    key: str
    step: Step | None
    size: int
    entered: int = 0  # Its size when it was first sent.
    calls: int = 0
    tokens: int = 0
    cost: float = 0
    mark: tuple[int, float] = (0, 0)  # The stream's calls and summed price when it was last settled.


class Context:
    def __init__(self, has_system_prompt: bool) -> None:
        self.everything: list[Held] = []
        self._held: list[Held] = []  # Oldest first, which is the order of a cached prefix.
        self._waiting: list[Held] = []
        self._size = 0
        self._system: int | None = None if has_system_prompt else 0
        self._calls, self._price = 0, 0.0

    def add(self, key: str, step: Step, estimate: int) -> None:
        if estimate:
            self._waiting.append(Held(key, step, estimate))

    def reset(self) -> None:
        self.settle()
        self._held, self._waiting, self._size = [], [], 0

    def fit(self, size: int) -> None:
        """Makes what is held come to the recorded size of a call's input."""
        new, self._waiting = self._waiting, []
        estimated = sum(it.size for it in new)
        if not self._held:
            spare = max(size - estimated, 0)
            self._system = spare if self._system is None else self._system
            self._enter([Held(SYSTEM, None, min(self._system, spare))])
        elif size < self._size:
            self._shrink(max(size - estimated, 0))
        room = size - self._size
        _scale(new, min(room, MAX_STRETCH * estimated))
        self._enter([*new, Held(UNEXPLAINED, None, room - sum(it.size for it in new))])

    def bill(self, bands: Sequence[Band]) -> None:
        """Takes the call's bands from the oldest tokens to the newest. All pay the first price, the newest the rest."""
        first, *later = [it for it in bands if it[0]] or [(0, 0.0)]
        self._calls, self._price = self._calls + 1, self._price + first[1]
        newest = reversed(self._held)
        held, left = None, 0
        for tokens, price in reversed(later):
            while tokens:
                if held is None or not left:
                    held = next(newest)
                    left = held.size
                taken = min(tokens, left)
                held.cost += taken * (price - first[1])
                tokens, left = tokens - taken, left - taken

    def settle(self) -> None:
        for it in self._held:
            calls, price = self._calls - it.mark[0], self._price - it.mark[1]
            it.calls, it.tokens, it.cost = it.calls + calls, it.tokens + calls * it.size, it.cost + price * it.size
            it.mark = (self._calls, self._price)

    def _enter(self, new: list[Held]) -> None:
        for it in new:
            if it.size:
                it.entered, it.mark = it.size, (self._calls, self._price)
                self._size += it.size
                self._held.append(it)
                self.everything.append(it)

    def _shrink(self, size: int) -> None:
        """Clients drop old thinking first, then old results, and the system prompt last."""
        self.settle()
        for is_next in (
            lambda key: key in (THINKING, UNEXPLAINED),
            lambda key: key != SYSTEM,
            lambda key: key == SYSTEM,
        ):
            group = [it for it in self._held if is_next(it.key)]
            cut = min(self._size - size, whole := sum(it.size for it in group))
            _scale(group, whole - cut)
            self._size -= cut
        self._held = [it for it in self._held if it.size]


def _scale(group: list[Held], total: int) -> None:
    whole, before, given = sum(it.size for it in group), 0, 0
    for it in group if whole else ():
        before += it.size
        it.size = before * total // whole - given
        given += it.size
