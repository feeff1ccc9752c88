"""Moved to `kit.decoding`."""

from asz_collector.dialects.kit.decoding import MAX_LABEL as MAX_LABEL
from asz_collector.dialects.kit.decoding import MAX_TIME_MS as MAX_TIME_MS
from asz_collector.dialects.kit.decoding import MAX_TOKENS as MAX_TOKENS
from asz_collector.dialects.kit.decoding import count as count
from asz_collector.dialects.kit.decoding import label as label
from asz_collector.dialects.kit.decoding import loads as loads
from asz_collector.dialects.kit.decoding import salvage as salvage
from asz_collector.dialects.kit.decoding import signature as signature
from asz_collector.dialects.kit.decoding import time_ms as time_ms
from asz_collector.dialects.kit.decoding import values_text as values_text
