"""Reads the fields of `Usage` that another asz wrote by their names."""

from collections.abc import Mapping
from typing import Any

import msgspec

from asz_assembler.records import Usage
from asz_collector.dialects.kit.decoding import count, label


def usage_from_fields(values: Mapping[str, Any]) -> Usage | None:
    """Builds a `Usage`. Returns None if no field is set, or if one has the wrong type."""
    stated = map(values.get, Usage.__struct_fields__)
    try:
        usage = msgspec.convert([it if isinstance(it, bool) else label(it) or count(it) for it in stated], Usage)
    except msgspec.ValidationError:
        return None
    return None if usage == Usage() else usage
