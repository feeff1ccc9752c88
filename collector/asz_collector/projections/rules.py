"""The settings that derived results depend on.

The store remembers them, so that every command derives the same results.
"""

import msgspec
from sqlalchemy import Connection, select

from asz_assembler.stages.segments import Pacing
from asz_collector.core.settings import Price, Settings
from asz_collector.core.settings.checks import DEFAULTS, thresholds
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.projections.pricing import Pricer
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta

_NAME = "applied_rules"
_STORED = select(meta.c.value).where(meta.c.name == _NAME)


class _Stated(msgspec.Struct, frozen=True):
    pacing: Pacing
    prices: dict[str, Price]
    checks: dict[str, float | bool]
    # The fingerprint of the price list that was applied, so that collectors with different lists do not undo each
    # other.
    price_list: str
    otlp: OtlpRules = OtlpRules()


class Rules:
    def __init__(self, given: Settings | str) -> None:
        """Builds the rules from settings, or from the `text` of other rules."""
        stated = msgspec.json.decode(given, type=_Stated) if isinstance(given, str) else _state(given)
        self.text = given if isinstance(given, str) else msgspec.json.encode(stated, order="deterministic").decode()
        self.pacing, self.prices, self.price_list = stated.pacing, stated.prices, stated.price_list
        self.otlp = stated.otlp
        self.pricer = Pricer(stated.prices)
        # A newer asz may know more checks.
        self.thresholds = thresholds({name: it for name, it in stated.checks.items() if name in DEFAULTS})

    @property
    def has_other_list(self) -> bool:
        """Whether this process's list prices are not the ones that these rules were applied with."""
        return self.pricer.fingerprint != self.price_list


def _state(settings: Settings) -> _Stated:
    pacing = Pacing(round(settings.idle_gap * 1000), round(settings.fetch_period * 1000))
    otlp = OtlpRules(settings.separate_services, settings.session_attributes)
    return _Stated(pacing, settings.prices, settings.checks, Pricer(settings.prices).fingerprint, otlp)


def stored_rules(connection: Connection, known: Rules | None = None) -> Rules:
    """Returns the store's rules. It returns `known` if the store has the same rules, or none yet."""
    text = connection.scalar(_STORED)
    if text is None or (known and known.text == text):
        return known or Rules(Settings())
    return Rules(text)


def has_rules(connection: Connection) -> bool:
    return connection.scalar(_STORED) is not None


def store_rules(store: Store, connection: Connection, rules: Rules) -> None:
    store.put(connection, meta, [(_NAME, rules.text)])
