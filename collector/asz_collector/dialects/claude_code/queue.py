"""Recovers input that joined a running loop, from clients that record it in their queue and nowhere else."""

import zlib
from collections import deque

from asz_assembler.records import Kind, Qualification, Record
from asz_collector.dialects.claude_code import markup
from asz_collector.dialects.claude_code.draft import SPOKEN, Draft
from asz_collector.dialects.claude_code.lines import blocks_of
from asz_collector.dialects.claude_code.results import Results

MAX_WAITING = 64
FROM_QUEUE = "It left the input queue at this point. The conversation has no record of it."


class Queue:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._waiting: deque[Record] = deque(maxlen=MAX_WAITING)
        self._absorbed: list[Record] = []
        self._attaches = False

    def read(self, draft: Draft) -> None:
        line = draft.line
        text = markup.split(blocks_of(line.content))[1]
        digest = zlib.crc32(text.encode())
        if line.operation == "enqueue":
            draft.record.fingerprint = digest
            if markup.kind_of(text) is Kind.NOTIFICATION:
                self._results.notification(draft, text, opens_run=False)
            elif line.content:
                draft.become(Kind.QUEUED_INPUT, SPOKEN)
            self._waiting.append(draft.record)
        elif line.operation == "popAll":
            self._waiting.clear()
        elif self._waiting:
            taken = next((record for record in self._waiting if record.fingerprint == digest), self._waiting[0])
            self._waiting.remove(taken)
            # What is dequeued becomes a prompt. Clients that give a reason also write an attachment.
            if line.operation == "remove" and line.reason is None and not self._attaches:
                taken.qualification, taken.note = Qualification.PROPOSED, FROM_QUEUE
                self._absorbed.append(taken)

    def note_attachment(self) -> None:
        """Notes that this client writes queued input into the conversation, so the queue would only repeat it."""
        self._attaches = True
        self._absorbed.clear()

    def take_absorbed(self) -> list[Record]:
        """Returns the input that joined the loop.

        Call it at each response: a client that writes an attachment for the input has done so by then.
        """
        absorbed, self._absorbed = self._absorbed, []
        return absorbed
