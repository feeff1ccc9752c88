"""Estimates what a model call cost, at the user's own prices or else the list prices that genai-prices ships."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from asz_assembler.records import Usage
from asz_collector.core.counters import QUARTER_MS, quarter
from asz_collector.core.settings import Price
from asz_collector.projections import price_list
from asz_collector.projections.price_list import LATEST, Listed

OWN = "your settings"

_MAX_COST = 10**15  # A million dollars for one call is a corrupt count, and sums of those would overflow.
_MAX_REMEMBERED = 50_000
# Anthropic's documented surcharge on tokens for inference that stays in the US, which the list leaves out.
_REGIONS = {("anthropic", "us"): 1.1}
# Where the list prices no service tier for a provider, these cost the same as the standard one. Any other is unknown.
_KNOWN_TIERS = ("priority", "flex")
# For each field of `Usage` that counts audio or images: the kind of token that it is a share of, and its list price.
_MODALITIES = {
    "audio_input": ("input", "input_audio_mtok"),
    "audio_output": ("output", "output_audio_mtok"),
    "audio_cache_read": ("cache_read", "cache_audio_read_mtok"),
    "image_input": ("input", "input_image_mtok"),
    "image_output": ("output", "output_image_mtok"),
}


class Rate(NamedTuple):
    """A price in dollars for a million tokens. Once a call's input passes a tier's start, all of it has that price."""

    base: float
    tiers: tuple[tuple[int, float], ...] = ()

    def at(self, context: int) -> float:
        for start, price in reversed(self.tiers):
            if context > start:
                return price
        return self.base


class Rates(NamedTuple):
    input: Rate
    output: Rate
    cache_read: Rate
    cache_write: Rate
    cache_write_1h: Rate

    @classmethod
    def of(cls, input: Rate, output: Rate, read: Rate | None, write: Rate | None, write_1h: Rate | None) -> "Rates":
        return cls(input, output, read or input, write or input, write_1h or write or input)


class Terms(NamedTuple):
    """What a call asked for besides its model, as far as it changes the price."""

    speed: str | None = None
    tier: str | None = None
    region: str | None = None
    local: bool | None = None

    @classmethod
    def of(cls, usage: Usage) -> "Terms":
        return cls(usage.speed, usage.tier, usage.region, usage.local)

    def key(self, model: str) -> str:
        """Returns the name of such a call's price in the settings."""
        return " ".join(filter(None, (model, self.speed, self.tier))).lower()


class Quote(NamedTuple):
    rates: Rates
    web_search: float | None  # Dollars for a thousand.
    source: str
    factor: float = 1
    # By the field of `Usage`, the rates that differ from those of text. None is a rate that the list lacks.
    modalities: Mapping[str, Rate | None] = {}


class Pricer:
    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._own = {" ".join(model.lower().split()): price for model, price in prices.items()}
        self._quotes: dict[tuple[object, ...], Quote | None] = {}

    @property
    def fingerprint(self) -> str:
        """Returns a value that changes whenever a stored cost might."""
        return f"{price_list.edition()} {sorted(self._own.items())}"

    def cost(self, model: str | None, usage: Usage, time: int | None, calls: int = 1) -> int | None:
        """Returns billionths of a US dollar, or None if a part has no price. `usage` is the sum of `calls` calls."""
        parts = self._parts(model, usage, time, calls)
        return None if parts is None else sum(parts)

    def cost_by_kind(self, model: str | None, usage: Usage, time: int | None, calls: int = 1) -> dict[str, int] | None:
        """Returns the parts of `cost`. `other` is for the tools that the provider ran."""
        if (parts := self._parts(model, usage, time, calls)) is None:
            return None
        fresh, output, read, written, for_an_hour, other = parts
        return {
            "input": fresh,
            "output": output,
            "cache_read": read,
            "cache_write": written + for_an_hour,
            "other": other,
        }

    def _parts(self, model: str | None, usage: Usage, time: int | None, calls: int) -> list[int] | None:
        quote = self.quote(model, usage, time)
        if quote is None or (usage.web_searches and quote.web_search is None):
            return None
        fresh, read, written = usage.input or 0, usage.cache_read or 0, usage.cache_write or 0
        for_an_hour = min(usage.cache_write_1h or 0, written)
        context = 0 if usage.is_sum else (fresh + read + written) // calls
        tokens = (fresh, usage.output or 0, read, written - for_an_hour, for_an_hour)
        scale = 1000 * quote.factor
        parts = [round(scale * count * rate.at(context)) for count, rate in zip(tokens, quote.rates, strict=True)]
        for field, rate in quote.modalities.items():
            if share := getattr(usage, field):
                if rate is None:
                    return None
                kind = Rates._fields.index(_MODALITIES[field][0])
                parts[kind] += round(
                    scale * min(share, tokens[kind]) * (rate.at(context) - quote.rates[kind].at(context))
                )
        parts.append(round(10**6 * (usage.web_searches or 0) * (quote.web_search or 0)))
        return parts if sum(parts) < _MAX_COST else None

    def quote(self, model: str | None, usage: Usage, time: int | None) -> Quote | None:
        """Looks up the rates. genai-prices could work out the cost too, but that is slower than the
        rest of assembly.
        """
        key = (model, usage.speed, usage.tier, usage.region, usage.local, period := quarter(time))
        if key not in self._quotes:
            if len(self._quotes) >= _MAX_REMEMBERED:
                self._quotes.clear()
            when = datetime.fromtimestamp(period * QUARTER_MS / 1000, UTC) if period >= 0 else LATEST
            self._quotes[key] = self._find(model, Terms.of(usage), when) if model else None
        return self._quotes.get(key)

    def own_price(self, model: str, terms: Terms) -> Price | None:
        return next(filter(None, (self._own.get(terms.key(name)) for name in price_list.spellings(model))), None)

    def _find(self, model: str, terms: Terms, when: datetime) -> Quote | None:
        # A faster speed costs a multiple, so the user's plain price never stands for it.
        own = self.own_price(model, terms) or self.own_price(model, terms._replace(tier=None))
        if own is not None and own.web_search is not None:
            return Quote(_own_rates(own), own.web_search, OWN)
        listed = () if terms.local else price_list.find(model)
        if not listed and own is None and (plain := price_list.without_speed(model)):
            return self._find(plain, terms._replace(speed="fast"), when)
        # A gateway's entry leaves out the speeds and tiers that it passes on to the maker.
        varied = [it for it in listed if it.model.price_variants and (terms.speed or terms.tier)]
        quote = _list_quote((varied or listed)[0], terms, when) if listed else None
        if quote and listed[-1].model is not listed[0].model and (makers := _list_quote(listed[-1], terms, when)):
            quote = _completed(quote, makers)
        return quote if own is None else Quote(_own_rates(own), quote.web_search if quote else None, OWN)


def _own_rates(price: Price) -> Rates:
    caching = (price.cache_read, price.cache_write, price.cache_write_1h)
    return Rates.of(Rate(price.input), Rate(price.output), *(None if it is None else Rate(it) for it in caching))


def _completed(quote: Quote, makers: Quote) -> Quote:
    """Fills in the rates that a gateway's entry leaves out, if the gateway charges the maker's prices."""
    own, whole = quote.rates, makers.rates
    if (own.input.base, own.output.base, own.cache_write.base) != (
        whole.input.base,
        whole.output.base,
        whole.cache_write.base,
    ):
        return quote
    rates = own._replace(cache_write_1h=whole.cache_write_1h) if own.cache_write_1h == own.cache_write else own
    return quote._replace(rates=rates, web_search=makers.web_search if quote.web_search is None else quote.web_search)


def _list_quote(listed: Listed, terms: Terms, when: datetime) -> Quote | None:
    """Returns the list price, or None if the terms have a price of their own that the list lacks for this model."""
    provider, model = listed
    asked = {"speed": terms.speed, "processing" if terms.tier == "batch" else "service_tier": terms.tier}
    context = {name: value for name, value in asked.items() if value}
    for name, value in context.items():
        if variants := [it for it in model.price_variants or () if it.when.get(name) == value]:
            # A variant is dated from when the list took it up. It also holds earlier, for the same standard price.
            if not any(it.constraint is None or it.constraint.active(when) for it in variants):
                if model.get_prices(when) != model.get_prices(LATEST):
                    return None
                when = LATEST
        elif (
            name != "service_tier"
            or value not in _KNOWN_TIERS
            or any(name in it.when for each in provider.models for it in each.price_variants or ())
        ):
            return None
    price = model.get_prices(when, context)
    input, output, *caching = (_rate(getattr(price, f"{name}_mtok")) for name in Rates._fields)
    search = _rate(price.web_searches_kcount)
    if input is None:
        return None
    modalities = {field: _rate(getattr(price, listed_as)) for field, (_, listed_as) in _MODALITIES.items()}
    # Most models charge audio as they do text. One that is made for audio does not, even if its entry has no rate.
    unknown = {"audio_input", "audio_output"} if "audio" in model.id else set()
    return Quote(
        Rates.of(input, output or Rate(0), *caching),
        search.base if search else price_list.search_fee(provider.id),
        f"list: {provider.id} {model.id}",
        _REGIONS.get((provider.id, terms.region or ""), 1),
        {field: rate for field, rate in modalities.items() if rate or field in unknown},
    )


def _rate(price: object) -> Rate | None:
    from genai_prices.types import TieredPrices

    if isinstance(price, TieredPrices):
        return Rate(float(price.base), tuple(sorted((tier.start, float(tier.price)) for tier in price.tiers)))
    return None if price is None else Rate(float(str(price)))
