"""The title in `workspace.yaml`."""

import contextlib

import yaml

from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.decoding import well_formed
from asz_collector.dialects.kit.loose import Object, as_object, as_text
from asz_collector.dialects.kit.notes import NoteReader

_MAX_BYTES = 1 << 16


class Workspace(NoteReader):
    def decode(self, unit: Unit) -> Object:
        # For an escape beyond the range of Unicode, PyYAML raises ValueError or OverflowError.
        with contextlib.suppress(yaml.YAMLError, ValueError, OverflowError, RecursionError):
            # This loader gives only strings, so a title such as "2026" stays one.
            fields = as_object(yaml.load(unit.data[:_MAX_BYTES], yaml.BaseLoader))
            title, cwd = as_text(fields.get("name") or fields.get("summary")), as_text(fields.get("cwd"))
            return {"title": well_formed(title), "cwd": well_formed(cwd)}
        return {}
