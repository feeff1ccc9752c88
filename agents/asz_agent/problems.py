"""What has gone wrong and not yet mended, for the log and the status."""

from asz_agent.logs import log


class Problems:
    """A message never holds transcript text. One that repeats is logged once."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}

    def report(self, subject: str, message: str) -> None:
        if self._open.pop(subject, None) != message:
            log.warning(message, subject=subject)
        self._open[subject] = message

    def clear(self, subject: str) -> None:
        if self._open.pop(subject, None):
            log.info("mended", subject=subject)

    @property
    def latest(self) -> str:
        return next((f"{subject}: {self._open[subject]}" for subject in reversed(self._open)), "")
