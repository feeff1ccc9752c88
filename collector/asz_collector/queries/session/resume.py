"""The shell command with which a session's client continues that session."""

import shlex
from collections.abc import Iterable

from asz_collector.queries.lookup import Session

_RESUME = {
    "claude-code": "claude --resume",
    "codex": "codex resume",
    "copilot": "copilot --resume",
    "gemini": "gemini --resume",
    "opencode": "opencode --session",
    "pi": "pi --session",
}


def resume_command(session: Session, variable: str = "", first: Iterable[str] = ()) -> str | None:
    """Returns the command that resumes the session, or None if its runtime has none.

    `first` are commands to run before it, in the session's folder. `variable`, such as "NAME=value ", precedes each.
    """
    command, native_id = _RESUME.get(session.row.runtime), session.row.native_id
    if command is None or native_id.startswith("-"):
        return None
    enter = [f"cd {shlex.quote(cwd)}"] if (cwd := session.facts.cwd) else []
    return " && ".join([*enter, *(variable + it for it in (*first, f"{command} {shlex.quote(native_id)}"))])
