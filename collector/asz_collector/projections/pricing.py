"""Estimates what a model call cost, at the user's own prices or else the list prices that genai-prices ships."""

import functools
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

from asz_assembler.records import Usage
from asz_collector.core.counters import QUARTER_MS, quarter
from asz_collector.core.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# The library finds the provider of a bare name. Those of gateways and of Bedrock have to be named.
_PROVIDERS = (None, "openrouter", "aws")
_MAX_COST = 10**15  # A million dollars for one call is a corrupt count, and sums of those would overflow.


class Rate(NamedTuple):
    """Dollars for a million tokens. A call whose input passes a tier's start pays that tier's price for all."""

    base: float
    tiers: tuple[tuple[int, float], ...] = ()

    def at(self, context: int) -> float:
        return next((price for start, price in reversed(self.tiers) if context > start), self.base)


class Rates(NamedTuple):
    input: Rate
    output: Rate
    cache_read: Rate
    cache_write: Rate
    cache_write_1h: Rate

    @classmethod
    def of(cls, input: Rate, output: Rate, read: Rate | None, write: Rate | None, write_1h: Rate | None) -> "Rates":
        return cls(input, output, read or input, write or input, write_1h or write or input)


class Pricer:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._own = {model.lower(): _own_rates(price) for model, price in prices.items()}

    @property
    def fingerprint(self) -> str:
        """Changes whenever a stored cost might."""
        return f"{version('genai-prices')} {sorted(self._own.items())}"

    def cost(self, model: str | None, usage: Usage, time: int | None, calls: int = 1) -> int | None:
        """In billionths of a US dollar; None for a model with no price. `usage` is the sum of `calls` calls."""
        rates = model and (self._own.get(model.lower()) or _list_rates(model, quarter(time)))
        if not rates:
            return None
        fresh, read, written = usage.input or 0, usage.cache_read or 0, usage.cache_write or 0
        for_an_hour = min(usage.cache_write_1h or 0, written)
        context = (fresh + read + written) // calls
        tokens = (fresh, usage.output or 0, read, written - for_an_hour, for_an_hour)
        cost = round(1000 * sum(count * rate.at(context) for count, rate in zip(tokens, rates, strict=True)))
        return cost if cost < _MAX_COST else None


def _own_rates(price: Price) -> Rates:
    caching = (price.cache_read, price.cache_write, price.cache_write_1h)
    return Rates.of(Rate(price.input), Rate(price.output), *(None if it is None else Rate(it) for it in caching))


@functools.lru_cache(maxsize=4096)
def _list_rates(model: str, quarter: int) -> Rates | None:
    """`calc_price` takes longer than all the rest of a call's assembly, so only its table is used."""
    if (info := _model_info(model)) is None:
        return None
    when = (
        datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC) if quarter >= 0 else datetime.max.replace(tzinfo=UTC)
    )
    price = info.get_prices(when)
    input, output, *caching = (_rate(getattr(price, f"{name}_mtok")) for name in Rates._fields)
    return Rates.of(input, output or Rate(0), *caching) if input else None


@functools.lru_cache(maxsize=1024)
def _model_info(model: str) -> "ModelInfo | None":
    import genai_prices

    for provider in _PROVIDERS:
        try:
            return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, provider_id=provider).model
        except LookupError:
            continue
    return None


def _rate(price: object) -> Rate | None:
    from genai_prices.types import TieredPrices

    if isinstance(price, TieredPrices):
        return Rate(float(price.base), tuple(sorted((tier.start, float(tier.price)) for tier in price.tiers)))
    return None if price is None else Rate(float(str(price)))
