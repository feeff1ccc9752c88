"""The settings that decide how telemetry is filed and read."""

from msgspec import Struct


class OtlpRules(Struct, frozen=True, forbid_unknown_fields=True):
    separate_services: bool = False  # A session's id is then SERVICE/THREAD.
    attributes: tuple[str, ...] = ()  # More keys of spans and resources that describe a session.
