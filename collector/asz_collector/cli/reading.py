"""The commands that show in a terminal what the routes return."""

import sys
from typing import TYPE_CHECKING, Any

import click

from asz_collector.cli import common, output
from asz_collector.cli.common import filter_options, settings_options
from asz_collector.cli.output import local_time, print_json, print_table, print_text
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.queries.view import Json


@click.command("list")
@settings_options
@filter_options
@common.paging_options(50)
@click.option("--all", is_flag=True, help="Also sessions with neither a prompt nor a child agent.")
@click.option(
    "--sort", help="activity, started, title, project, talks, steps, active, tokens, errors, cost or findings."
)
@click.option("--order", type=click.Choice(["asc", "desc"]))
@common.as_json
def list_(as_json: bool, **options: Any) -> None:
    """Lists sessions, newest activity first."""
    from asz_collector.queries.parameters import Paging, parse
    from asz_collector.queries.sessions import Listing, list_sessions

    def row(it: "Json") -> tuple[object, ...]:
        counted, services = it.get("selected") or it, len(it.get("attributes", {}).get("service.name", ()))
        marks = (
            it["starred"] and "starred",
            it["error"] and f"not up to date: {it['error']}",
            it["waiting_talks"] and "waiting",
            it["failed_talks"] and figures.counted(it["failed_talks"], "failed talk"),
            services > 1 and f"{services} services",
        )
        sums = (counted["talks"], figures.token_sum(counted), figures.cost(counted))
        return (
            it["link_id"],
            local_time(it["updated_at"]),
            it["runtime"],
            figures.last_part(it["project"]),
            *sums,
            " ".join([*(f"({mark})" for mark in marks if mark), it["title"] or "", *(f"#{tag}" for tag in it["tags"])]),
        )

    with common.reading() as view:
        page = list_sessions(view, common.filters(view), parse(Listing, options), parse(Paging, options))
    headings = ("ID", "LAST ACTIVITY", "RUNTIME", "PROJECT", ">TALKS", ">TOKENS", ">EST. COST", "TITLE")
    output.print_page(page, "sessions", as_json, lambda found: print_table(headings, map(row, found)))


@click.command()
@click.argument("session_id", metavar="ID")
@settings_options
@click.option("--max-hops", type=click.IntRange(1, 100), default=20, show_default=True)
@common.zone_option
@common.as_json
def lineage(session_id: str, max_hops: int, as_json: bool) -> None:
    """Shows what a session continues, and what came from it."""
    from asz_collector.queries.lineage import LineageQuery, lineage_report
    from asz_collector.queries.lookup import qualified_id

    with common.reading() as view:
        whole_id = qualified_id(common.session(view, session_id).row)
        report = lineage_report(view, LineageQuery(session_id=whole_id, max_hops=max_hops))
    if as_json:
        print_json(report)
        return
    members = [
        *report["segments"],
        *([{**report["parent"], "role": "parent"}] if report["parent"] else []),
        *report["children"],
    ]
    rows = (
        (it["role"], it["session_id"], it["relation"], it["resolution"], local_time(it["started_at"]), it["title"])
        for it in members
    )
    print_table(("ROLE", "SESSION", "RELATION", "RESOLUTION", "STARTED", "TITLE"), rows)
    for reason in report["review_reasons"]:
        print_text(f"Needs review: {reason}")


@click.command()
@settings_options
@filter_options
@click.option("--rule", multiple=True, help="Only this rule's findings.")
@common.as_json
def check(rule: tuple[str, ...], as_json: bool) -> None:
    """Prints what the checks found. It exits with 1 if they found anything."""
    from asz_collector.queries.findings import FindingListing, list_findings
    from asz_collector.queries.parameters import everything

    with common.reading() as view:
        filters, listing = common.filters(view), FindingListing(rule=rule)
        found = list(everything(lambda paging: list_findings(view, filters, listing, paging), "findings"))

    def row(it: "Json") -> tuple[object, ...]:
        return it["link_id"], local_time(it["time"]), it["rule"], it["message"], " ".join(it["steps"][:3])

    headings = ("SESSION", "TIME", "RULE", "FINDING", "STEPS")
    output.print_page(
        {"findings": found, "next": None}, "findings", as_json, lambda rows: print_table(headings, map(row, rows))
    )
    sys.exit(1 if found else 0)


COMMANDS = (list_, lineage, check)
