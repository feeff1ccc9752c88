"""Each runtime has a module or package here that defines `DIALECT`, which turns its evidence into Records."""

import functools
import importlib

from asz_collector.dialects.base import Dialect
from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.dialects.runtimes import MODULES, OVER_OTLP


@functools.lru_cache(maxsize=256)
def dialect_for(runtime: str, rules: OtlpRules | None = None) -> Dialect:
    """Returns a runtime's dialect. A runtime with no dialect of its own is assumed to write Records."""
    if runtime in OVER_OTLP:
        from asz_collector.dialects.otel.dialect import OtelDialect

        return OtelDialect(rules or OtlpRules())
    dialect: Dialect = importlib.import_module(f"{__name__}.{MODULES.get(runtime, 'session_data')}").DIALECT
    return dialect
