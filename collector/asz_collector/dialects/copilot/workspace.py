"""The title in `workspace.yaml`."""

import contextlib

import yaml

from asz_collector.core.sources import Unit
from asz_collector.dialects.kit.loose import Object, as_object
from asz_collector.dialects.kit.notes import NoteReader

_MAX_BYTES = 1 << 16


class Workspace(NoteReader):
    def decode(self, unit: Unit) -> Object:
        with contextlib.suppress(yaml.YAMLError, RecursionError):
            # This loader gives only strings, so a title such as "2026" stays one.
            fields = as_object(yaml.load(unit.data[:_MAX_BYTES], yaml.BaseLoader))
            return {"title": fields.get("name") or fields.get("summary"), "cwd": fields.get("cwd")}
        return {}
