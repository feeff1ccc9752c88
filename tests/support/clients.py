"""What the tests of the clients' dialects look at."""

import contextlib
import sqlite3
from pathlib import Path

from asz_collector.evidence.reading import decompress


def stored_bytes(machine):
    [path] = Path(machine.store).glob("*.db")
    with contextlib.closing(sqlite3.connect(path)) as store:
        return b"".join(decompress(*block) for block in store.execute("SELECT data, length FROM blocks"))


def dialogue(assembled, stream="main"):
    """[(input, reply, whether it was taken back)]."""
    return [(assembled.text(it.input), assembled.text(it.reply), it.rewound) for it in assembled.talks(stream)]


def tokens(assembled, stream="main"):
    return [(it.usage.input, it.usage.output) for it in assembled.steps(stream) if it.usage]


def endings(assembled):
    """For each tool: "ok", "error", or who refused it and their reason."""
    return [
        (it.refusal.by, assembled.text(it.refusal.reason)) if it.refusal else it.outcome
        for it in assembled.steps()
        if it.request
    ]


def unread(assembled):
    return [(it.kind, it.name) for _, it in sorted(assembled.structure.unplaced.items())]
