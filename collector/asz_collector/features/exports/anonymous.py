"""Removes home paths and email addresses from the texts of an exported session."""

from functools import cached_property
from typing import Any

import msgspec

from asz_assembler.records import Ref
from asz_collector.dialects.base import Content
from asz_collector.dialects.contents import EvidenceReader
from asz_collector.exports.personal_details import anonymized
from asz_collector.queries.lookup import Session, ShownEvidence


class _AnonymousEvidence(ShownEvidence):
    def content(self, ref: Ref) -> Content:
        return msgspec.convert(_anonymous_value(msgspec.to_builtins(super().content(ref))), Content)


class AnonymousSession(Session):
    """A session whose texts are anonymized as they are read.

    That has to happen before rendering, since syntax colouring would split an address into several tags.
    """

    @cached_property
    def evidence(self) -> EvidenceReader:
        return _AnonymousEvidence(self.view.connection, self.row.owner, self.row.runtime)


def _anonymous_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {anonymized(name): it if name == "base64" else _anonymous_value(it) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [_anonymous_value(it) for it in value]
    return anonymized(value) if isinstance(value, str) else value
