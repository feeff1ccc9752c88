"""Moved to `kit.sections`."""

from asz_collector.dialects.kit.sections import GrowingSection as GrowingSection
