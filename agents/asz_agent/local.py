"""The agent inside another program: `asz view` and `asz collect` read local files through it."""

from pathlib import Path

from asz_agent.runtimes import all_runtimes
from asz_agent.settings import AgentSettings


def looked_in(settings: AgentSettings) -> list[tuple[str, Path, bool]]:
    """Each runtime's folders, and whether they exist."""
    return [(name, home, home.is_dir()) for name, runtime in all_runtimes().items() for home in runtime.homes()]
