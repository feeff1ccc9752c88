"""Splits the input of each call of one stream among what its context held, so that the parts add up exactly."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

from msgspec import Struct

from asz_assembler.model import Step

SYSTEM, THINKING, UNEXPLAINED = "system", "thinking", "unexplained"
# Estimates are rough, so new steps explain the growth of a context up to this many times their estimate.
MAX_STRETCH = 2


class Band(NamedTuple):
    """The tokens of a call that have one price, and that price for each."""

    tokens: int
    price: float


class Source(NamedTuple):
    """A file, a command or a part of the setup that put text into the context."""

    kind: str
    name: str
    role: str = ""
    share: float = 1  # Of the step's text.


class Held(Struct, gc=False):
    """Something in the context, with the tokens and the cost of all the calls that have carried it."""

    key: str
    step: Step | None
    size: int
    sources: tuple[Source, ...] = ()
    entered: int = 0  # Its size when it was first sent.
    calls: int = 0
    tokens: int = 0
    cost: float = 0
    # The stream's number of calls and summed price when it was last settled.
    settled_calls: int = 0
    settled_price: float = 0
    # The part of `tokens` and `cost` that `Context.take` has returned.
    taken_tokens: int = 0
    taken_cost: float = 0


class Context:
    def __init__(self, has_system_prompt: bool) -> None:
        self.system_tokens: int | None = None if has_system_prompt else 0
        self._held: list[Held] = []  # Oldest first, which is the order of a cached prefix.
        self._waiting: list[Held] = []
        self._gone: list[Held] = []
        self._size = 0
        self._calls, self._price = 0, 0.0

    @property
    def everything(self) -> list[Held]:
        return [*self._gone, *self._held]

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._held, other._waiting, other._gone = (
            list(map(copy, items)) for items in (self._held, self._waiting, self._gone)
        )
        return other

    def add(self, key: str, step: Step, estimate: int, sources: tuple[Source, ...] = ()) -> None:
        if estimate:
            self._waiting.append(Held(key, step, estimate, sources))

    def reset(self) -> None:
        self.settle()
        self._gone += self._held
        self._held, self._waiting, self._size = [], [], 0

    def fit(self, size: int) -> None:
        """Adds the new steps, and scales what is held so that it equals the recorded size of a call's input."""
        new, self._waiting = self._waiting, []
        estimated = sum(it.size for it in new)
        if not self._held:
            spare = max(size - estimated, 0)
            self.system_tokens = spare if self.system_tokens is None else self.system_tokens
            self._enter([Held(SYSTEM, None, min(self.system_tokens, spare))])
        elif size < self._size:
            self._shrink(max(size - estimated, 0))
        room = size - self._size
        _scale(new, min(room, MAX_STRETCH * estimated))
        self._enter([*new, Held(UNEXPLAINED, None, room - sum(it.size for it in new))])

    def bill(self, bands: Sequence[tuple[int, float]]) -> None:
        """Bills a call's bands, the oldest tokens first. All pay the first price, and the newest pay the difference."""
        (_, first_price), *later = [(tokens, price) for tokens, price in bands if tokens] or [(0, 0.0)]
        self._calls, self._price = self._calls + 1, self._price + first_price
        newest = reversed(self._held)
        held, left = None, 0
        for tokens, price in reversed(later):
            while tokens:
                if held is None or not left:
                    held = next(newest)
                    left = held.size
                taken = min(tokens, left)
                held.cost += taken * (price - first_price)
                tokens, left = tokens - taken, left - taken

    def settle(self) -> None:
        """Charges what is held with the calls since the last time. Doing so at each call would be slow."""
        for held in self._held:
            calls = self._calls - held.settled_calls
            held.calls += calls
            held.tokens += calls * held.size
            held.cost += (self._price - held.settled_price) * held.size
            held.settled_calls, held.settled_price = self._calls, self._price

    def take(self) -> list[tuple[Held, int, float]]:
        """Returns everything with its tokens and cost since the last time, and forgets what has left the context."""
        self.settle()
        taken = [(it, it.tokens - it.taken_tokens, it.cost - it.taken_cost) for it in self.everything]
        for held in self._held:
            held.taken_tokens, held.taken_cost = held.tokens, held.cost
        self._gone = []
        return taken

    def _enter(self, new: list[Held]) -> None:
        for held in new:
            if held.size:
                held.entered, held.settled_calls, held.settled_price = held.size, self._calls, self._price
                self._size += held.size
                self._held.append(held)

    def _shrink(self, size: int) -> None:
        """Shrinks the context as clients do: they drop old thinking first, then old results, and the system prompt
        last.
        """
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
        self._gone += (it for it in self._held if not it.size)
        self._held = [it for it in self._held if it.size]


def _scale(group: list[Held], total: int) -> None:
    whole, before, given = sum(it.size for it in group), 0, 0
    for held in group if whole else ():
        before += held.size
        held.size = before * total // whole - given
        given += held.size
