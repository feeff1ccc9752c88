"""The questions on failures and findings."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from asz_collector.core.errors import NotFound, StoreError
from asz_collector.core.figures import counted
from asz_collector.features.failures import text
from asz_collector.features.failures.types import CheckReport, ErrorGroups, ErrorListing, Findings, RuleSummary
from asz_collector.features.status.waiting import Waiting, wait_until_assembled
from asz_collector.features.totals.questions import get_stats
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, Tool, client_question, question
from asz_collector.queries.parameters import MAX_LIMIT, Filters, Paging
from asz_collector.queries.types import FindingListing, Json

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_STEPS_IN_A_LIST = 3


def _error_defaults(given: Mapping[str, Any]) -> Json:
    """A program gets every group. A person is spared the long tail of causes that hardly recur."""
    is_json = bool(given.get("json"))
    return {
        "limit": 20,
        "all": is_json,
        "steps": MAX_LIMIT if given.get("group") else None if is_json else _STEPS_IN_A_LIST,
    }


@question(
    "/api/errors",
    command=Command("errors", text.print_errors, arguments=("[group]",), defaults=_error_defaults),
    tool=Tool("errors", text.describe_errors, defaults={"limit": 10, "all": False, "steps": _STEPS_IN_A_LIST}),
)
def get_errors(request: "Request", listing: ErrorListing, filters: Filters, paging: Paging) -> ErrorGroups:
    """Groups failures by their cause. They are tool calls, test runs, model requests and nodes, most frequent first.

    With a group's id, it lists all of that group's steps. Each has the two ids that `asz show ID --step STEP` takes.
    """
    from asz_collector.features.failures.groups import list_errors

    return list_errors(request.view, filters, listing, paging)


@question("/api/findings")
def get_findings(request: "Request", listing: FindingListing, filters: Filters, paging: Paging) -> Findings:
    """Lists what the checks found."""
    from asz_collector.queries.findings import list_findings

    return cast(Findings, list_findings(request.view, filters, listing, paging))


@client_question(command=Command("check", text.print_report, exit_code=lambda found: int(bool(found["findings"]))))
def check(client: Client, listing: FindingListing, filters: Filters, waiting: Waiting) -> CheckReport:
    """Prints what the checks found. It exits with 1 if they found anything, or if the filters match nothing."""
    wait_until_assembled(client, waiting)
    totals = cast(Json, client.ask(get_stats, filters))
    if not totals["steps"]:
        raise NotFound("nothing was checked, since no session matches the filters")
    if unassembled := totals.get("failed_sessions"):
        raise StoreError(
            f"{counted(unassembled, 'session')} could not be assembled, and so not checked; see `asz status`"
        )
    found = [it for page in client.pages(get_findings, listing, filters) for it in page["findings"]]
    rules = [
        RuleSummary(rule=rule, findings=count, sessions=len({it["link_id"] for it in found if it["rule"] == rule}))
        for rule, count in Counter(it["rule"] for it in found).most_common()
    ]
    return {"rules": rules, "checked_sessions": totals["sessions"], "findings": found, "next": None}
