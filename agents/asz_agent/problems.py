"""The agent's unresolved problems, for its log and its status."""

from asz_agent.logs import log

DISK = "disk"


class Problems:
    """Tracks open problems by subject, and logs a repeated message once. A message never holds transcript text."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}

    def report(self, subject: str, message: str) -> None:
        if self._open.pop(subject, None) != message:
            log.warning(message, subject=subject)
        self._open[subject] = message

    def clear(self, subject: str) -> None:
        if self._open.pop(subject, None):
            log.info("resolved", subject=subject)

    @property
    def latest(self) -> str:
        """Returns the newest problem. A full disk is always named too, and first, since it can cause the others."""
        others = [subject for subject in self._open if subject != DISK]
        return "; ".join(f"{it}: {self._open[it]}" for it in (DISK, *others[-1:]) if it in self._open)
