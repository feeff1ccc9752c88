"""Estimates what a model call cost."""

from collections.abc import Mapping

from asz_assembler.records import Usage
from asz_collector.settings import Price


class Pricer:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices

    @property
    def fingerprint(self) -> str:
        """Changes whenever a stored cost might."""
        return repr(sorted(self._prices.items()))

    def cost(self, model: str | None, usage: Usage, time: int | None) -> int | None:
        """In billionths of a US dollar; None for a model with no price."""
        price = self._prices.get(model or "")
        return (
            None
            if price is None
            else round(((usage.input or 0) * price.input + (usage.output or 0) * price.output) * 1000)
        )
