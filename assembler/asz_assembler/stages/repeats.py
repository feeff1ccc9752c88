"""Stage 1: drop repeated records, keeping the first in stored order."""

from asz_assembler.lanes import LaneSection
from asz_assembler.records import Record
from asz_assembler.tables import Table


def is_repeat(seen: Table[object, int], section: LaneSection, record: Record) -> bool:
    identity: object = record.id
    if identity is None:
        if record.fingerprint is None:
            return False
        # Equal lines in one file are separate events. The n-th repeats only the n-th of another copy of that file.
        counter = (section.key, record.kind, record.fingerprint)
        occurrence = seen.get(counter, 0) + 1
        seen.put(counter, occurrence)
        identity = (section.copy_of, record.kind, record.fingerprint, occurrence)
    if identity in seen:
        return True
    seen.put(identity, 1)
    return False
