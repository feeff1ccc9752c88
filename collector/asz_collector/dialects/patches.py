"""Moved to `kit.patches`."""

from asz_collector.dialects.kit.patches import change_of as change_of
from asz_collector.dialects.kit.patches import edits_in as edits_in
