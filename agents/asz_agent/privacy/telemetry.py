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
        """Says whether all of a session's transcript is allowed. A session without one has no known folder."""
        if not admission:
            return True
        found = [(runtime, path) for runtime, home in self._homes for path in runtime.transcripts_of(home, session)]
        with self._lock:
            return bool(found) and all(_passes_whole(admission, runtime, path) for runtime, path in found)


def _passes_whole(admission: Admission, runtime: Runtime, path: Path) -> bool:
    shape = SHAPE_ROWS if isinstance(runtime, RowsFromFiles) else SHAPE_LINES
    with contextlib.suppress(*UNREADABLE), contextlib.closing(OpenFile(str(path))) as file:
        return not admission.of_file(runtime, file, shape).objection
    return False
