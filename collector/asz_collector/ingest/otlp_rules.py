"""Reads the telemetry rules that are saved in the store, so that every collector files spans in the same way."""

import functools

import msgspec
from sqlalchemy import Connection, select

from asz_collector.dialects.otlp_rules import OtlpRules
from asz_collector.store.schema.base import meta

_STORED = select(meta.c.value).where(meta.c.name == "applied_rules")


class _Rules(msgspec.Struct):
    otlp: OtlpRules = OtlpRules()


def stored_otlp_rules(connection: Connection) -> OtlpRules:
    return _decoded(connection.scalar(_STORED) or "{}")


@functools.lru_cache(maxsize=4)
def _decoded(text: str) -> OtlpRules:
    return msgspec.json.decode(text, type=_Rules).otlp
