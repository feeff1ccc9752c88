"""Lists the checks that `asz-agent doctor` runs, in order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from asz_agent.config import SettingsError
from asz_agent.doctor import collector, files, settings, system
from asz_agent.doctor.report import Result, note, ok, problem
from asz_agent.reading.survey import Finding, survey
from asz_agent.settings import COLLECTOR_KEYS, AgentSettings
from asz_agent.startup import agent_settings
from asz_agent.state import StateError
from asz_agent.status import read_status
from asz_agent.terminal import size


def examine(options: Mapping[str, Any], wanted: str | None) -> Iterator[Result]:
    try:
        in_force = agent_settings(options, note=lambda _: None)
    except (SettingsError, StateError) as error:
        yield settings.refused(error)
        return
    yield from settings.in_force(in_force, options, COLLECTOR_KEYS)
    found = list(survey(in_force))
    yield from machine(in_force, found)
    yield from shipping(in_force, found, wanted)


def machine(in_force: AgentSettings, found: Sequence[Finding]) -> Iterator[Result]:
    yield from files.folders(in_force, found)
    yield from files.skipped(found)
    yield from system.watcher(in_force)
    yield from files.times(found)


def shipping(in_force: AgentSettings, found: Sequence[Finding], wanted: str | None) -> Iterator[Result]:
    yield from _agent(in_force)
    yield system.free_space("spool", in_force.state_dir, "state_dir", in_force.spool_mib << 20)
    if (states := (yield from collector.reach(in_force))) is not None:
        yield from files.arrivals(found, states, wanted, "run `asz-agent --once`, or let a running agent catch up")


def _agent(in_force: AgentSettings) -> Iterator[Result]:
    status = read_status(in_force.state_dir)
    if not (status and status.running):
        yield note("agent", "not running", "`asz-agent install` starts it as a service")
        return
    yield ok("agent", f"running, with {size(status.lag_bytes)} to send and {size(status.spool_bytes)} in its spool")
    if (status.collector, status.host) != (in_force.collector, in_force.host):
        text = f"it was started with other settings: it ships to {status.collector} as {status.host}"
        yield note("agent", text, "restart it, or give the doctor the same options")
    if status.last_error:
        yield problem("agent", f"its last error: {status.last_error}", "its log lists any earlier ones")
