"""The questions on the state of the store."""

from typing import TYPE_CHECKING, NotRequired, TypedDict, cast

from asz_collector.core.figures import counted
from asz_collector.queries.declarations import Command, question
from asz_collector.queries.destination_state import DestinationState, describe_destination
from asz_collector.queries.types import Upgrade
from asz_collector.rendering.terminal import print_table, print_text

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


class FailedSession(TypedDict):
    id: str
    runtime: str
    owner: str | None
    error: str


class Fault(TypedDict):
    task: str
    reason: str


class Folder(TypedDict):
    runtime: str
    path: str
    exists: bool


class LocalFiles(TypedDict):
    looked_in: list[Folder]
    bytes_done: int
    bytes_total: int


class Status(TypedDict):
    version: str
    pending: int
    upgrade: Upgrade | None
    faults: list[Fault]  # The background work that is failing.
    erasure_owed_since: str | None
    damaged_sources: int
    remask_due: bool
    to_do: list[str]  # The four keys above, as sentences for a person.
    forwarding: list[DestinationState]  # Only for a caller who sees every session.
    failed: int
    failures: list[FailedSession]
    local: NotRequired[LocalFiles]  # Only from `asz view`.


def print_status(status: Status) -> None:
    print_text(f"{counted(status['pending'], 'session')} pending, {status['failed']} failed")
    if upgrade := status["upgrade"]:
        print_text(f"Upgrading: {upgrade['behind']} of {counted(upgrade['total'], 'session')} to go")
    print_text("\n".join([*status["to_do"], *map(describe_destination, status["forwarding"])]))
    if failures := status["failures"]:
        print_table(("FAILED", "RUNTIME", "WHY"), ((it["id"], it["runtime"], it["error"]) for it in failures))


@question("/api/status", command=Command("status", print_status))
def get_status(request: "Request") -> Status:
    """Says what work is waiting, and what is failing.

    `pending` counts the sessions with acknowledged data that is not yet assembled, searchable and checked. `upgrade`
    says how many of them only wait to be updated for a new version, and `failed` how many could not be assembled.
    """
    from asz_collector.queries import store_status

    local = request.local
    # This is read before the queue, so that work which moves from the reader to the queue is not missed.
    is_reading = local is not None and local.is_reading
    found = store_status.status(request.view)
    status = cast(Status, {**found, "to_do": list(store_status.sentences(found))})
    if is_reading:
        status["pending"] += 1
    if local is not None:
        folders = [Folder(runtime=name, path=str(path), exists=exists) for name, path, exists in local.looked_in]
        status["local"] = {"looked_in": folders, "bytes_done": local.bytes_done, "bytes_total": local.bytes_total}
    return status
