"""Applies the settings that choose projects to a client's telemetry, which names its session but not its folder."""

import contextlib
import threading
from pathlib import Path

from asz_agent.privacy.admission import Admission
from asz_agent.privacy.content import ContentRule
from asz_agent.reading import discovery
from asz_agent.reading.files import UNREADABLE, OpenFile
from asz_agent.runtimes.base import Runtime
from asz_agent.runtimes.rows import RowsFromFiles
from asz_agent.settings import AgentSettings
from asz_proto.session_data_pb2 import SHAPE_LINES, SHAPE_ROWS


class TelemetryAdmission:
    def __init__(self, settings: AgentSettings) -> None:
        self._reading, self._text = Admission(settings), ContentRule(settings).text_admission
        self._lock = threading.Lock()
        self._homes = discovery.homes(settings)

    def admits(self, session: str) -> bool:
        return self._passes(self._reading, session)

    def admits_text(self, session: str) -> bool:
        return self._passes(self._text, session)

    def _passes(self, admission: Admission, session: str) -> bool:
        """Says whether the session's whole transcript is allowed.

        Without a transcript its folder is unknown, so it is not.
        """
        if not admission:
            return True
        transcripts = [(it, path) for it, home in self._homes for path in it.transcripts_of(home, session)]
        with self._lock:
            return bool(transcripts) and all(_passes_whole(admission, *it) for it in transcripts)


def _passes_whole(admission: Admission, runtime: Runtime, path: Path) -> bool:
    with contextlib.suppress(*UNREADABLE), contextlib.closing(OpenFile(str(path))) as file:
        return not admission.of_file(
            runtime, file, SHAPE_ROWS if isinstance(runtime, RowsFromFiles) else SHAPE_LINES
        ).objection
    return False
