"""The commands that tell what sessions did: to files, to repositories and to their context."""

import sys
from collections.abc import Mapping
from datetime import UTC
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from asz_agent.terminal import printable
from asz_collector.cli import common, output
from asz_collector.cli.output import local_time, print_table, print_text
from asz_collector.core import figures

if TYPE_CHECKING:
    from asz_collector.features.cost.context import Bill
    from asz_collector.features.summaries.digest import Worked

_reads = common.together(common.as_json, common.settings_options)
_session = click.argument("session_id", metavar="ID")


@click.command()
@click.argument("path")
@common.paging_options(50)
@common.filter_options
@_reads
def files(path: str, limit: int, cursor: str | None, as_json: bool) -> None:
    """Lists the sessions and edits that changed a file. PATH is the end of its path, such as src/cart.py."""
    from asz_collector.features.code.files import FileQuery, file_history
    from asz_collector.queries.parameters import Paging, parse

    query = parse(FileQuery, {"path": path, "prompts": not as_json})
    with common.reading() as view:
        found = file_history(view, query, common.filters(view), Paging(limit=limit, cursor=cursor))
    if as_json:
        output.print_json(found)
        return
    for session in found["sessions"]:
        _print_session(session)
        for prompt, edits in groupby(session["edits"], lambda it: it["prompt"]):
            _print_prompt(prompt)
            for it in edits:
                print_text(f"{local_time(it['time']) or '-'}  {it['step']}  {it['path']}", "    ")
    if not found["sessions"]:
        output.note("No recorded edit changed a file whose path ends so. What shell commands change is not recorded.")
    elif found["next"]:
        output.note(f"There are more: add --cursor {found['next']}")


@click.command()
@_session
@click.argument("path", required=False)
@_reads
def diff(session_id: str, path: str | None, as_json: bool) -> None:
    """Prints what a session did to each file, as a patch.

    `git apply` takes it in the session's folder. A partial file, and one outside that folder, is printed as a comment.
    """
    from asz_collector.features.code.diffs import DiffQuery, net_diff
    from asz_collector.queries.parameters import parse

    with common.reading() as view:
        found = net_diff(common.session(view, session_id), parse(DiffQuery, {"path": path}))
    if as_json:
        output.print_json(found)
        return
    for it in found["files"]:
        print_text(f"{it['path']}: {it['qualification']}, from the steps {' '.join(it['steps'])}", "# ")
        for reason in it["reasons"]:
            print_text(f"{reason['text']} (step {reason['step']})", "#   ")
        if it["reasons"] or not it["relative_path"]:
            print_text(it["diff"], "# ")
        elif sys.stdout.isatty():
            print_text(it["diff"])
        else:
            click.echo(it["diff"].encode(), nl=False)  # A patch has to keep every byte.
    for each in found["unchanged"]:
        output.note(f"{each}: its edits cancel out.")
    if not found["files"] and not found["unchanged"]:
        output.note("No recorded edit of this session changed " + ("that file." if path else "a file."))


@click.command()
@click.argument("sha")
@common.zone_option
@_reads
def commit(sha: str, as_json: bool) -> None:
    """Finds the session, the step and the prompt that made a commit."""
    from asz_collector.features.code.commits import CommitQuery, find_commits

    with common.reading() as view:
        found = find_commits(view, CommitQuery(sha=sha))
    if as_json:
        output.print_json(found)
        return
    for it in found["commits"]:
        print_text(f"{it['sha']} {it['subject'] or ''}")
        _print_session(it)
        _print_prompt(it["prompt"])
        print_text(f"{local_time(it['time']) or '-'}  step {it['step']}  {it['qualification']}", "    ")
    if not found["commits"]:
        output.note("No recorded command made that commit.")
    if found["mentions"]:
        click.echo("\nOnly mentioned in:")
        rows = ((it["link_id"], it["step"], local_time(it["time"]), it["snippet"][:100]) for it in found["mentions"])
        print_table(("SESSION", "STEP", "TIME", "TEXT"), rows)


@click.command()
@click.argument("place", metavar="FILE[:LINE[-LINE]]")
@_reads
def blame(place: str, as_json: bool) -> None:
    """Leads from lines of code to the prompts that wrote them. FILE is in a git working copy."""
    from asz_collector.features.code import blame as queries
    from asz_collector.features.code.working_copy import blamed_lines

    lines = [queries.Line(**it) for it in blamed_lines(place)]
    with common.reading() as view:
        found = queries.blame(view, lines)
    if as_json:
        output.print_json(found)
        return
    for _, group in groupby(found["lines"], lambda it: (it["written_by"], it["sha"], it["qualification"])):
        first, *rest = group
        where = f"commit {first['sha'][:10]}" if first["sha"] else "not committed"
        if author := first["written_by"]:
            _print_session(author)
            _print_prompt(author["prompt"])
            print_text(f"step {author['step']}, {where}; {first['qualification']}: {first['basis']}", "  ")
        else:
            click.secho(f"No agent, as far as is recorded ({where}): {first['basis']}", bold=True)
        for it in (first, *rest):
            print_text(f"{it['line']:>6}  {it['text'].expandtabs(4)}")


@click.command()
@_session
@common.zone_option
@_reads
def context(session_id: str, as_json: bool) -> None:
    """Says where a session's input tokens and their cost went."""
    from asz_collector.features.cost.context import context_bill

    with common.reading() as view:
        found = context_bill(common.session(view, session_id))
    if as_json:
        output.print_json(found)
    elif found["tokens"]:
        _print_bill(found)
    else:
        output.note("No call of this session recorded its input tokens.")


@click.command()
@common.filter_options
@_reads
def digest(as_json: bool) -> None:
    """Tells the work of a period, by project. Without --since or --until, of the last day."""
    from asz_collector.features.summaries import digest as queries

    with common.reading() as view:
        found = queries.digest(view, common.filters(view))
    if as_json:
        output.print_json(found)
        return
    for project in found["projects"]:
        totals = project["totals"]
        failed = figures.counted(totals["tool_errors"] - totals["tool_rejections"], "failed call")
        counts = f"{figures.counted(totals['talks'], 'request')}, {failed}, estimated cost {figures.cost(totals)}"
        print_text(f"== {project['project'] or 'No project'}: {counts}")
        for session in project["sessions"]:
            _print_worked(session)
        click.echo()
    if not found["projects"]:
        output.note("No session was active in that period.")
    if found["has_more"]:
        output.note(f"Only the latest {queries.MAX_SESSIONS} sessions are told. The totals are of all.")


@click.command()
@_session
@common.zone_option
@_reads
def brief(session_id: str, as_json: bool) -> None:
    """Prints one page for whoever takes a session over."""
    from asz_collector.features.summaries import brief as queries

    with common.reading() as view:
        found = queries.brief(common.session(view, session_id), UTC if as_json else common.zone())
    if as_json:
        output.print_json(found)
    else:
        print_text(found["markdown"])


def _print_session(it: Mapping[str, Any]) -> None:
    click.secho(printable(f"{it['link_id']}  {it['title'] or ''}"[:140]), bold=True)


def _print_prompt(prompt: Mapping[str, Any] | None) -> None:
    if prompt:
        how = " (inferred)" * (prompt["qualification"] == "inferred")
        print_text(f"prompt {prompt['step']}{how}: {prompt['text']}", "  ")


def _print_bill(bill: "Bill") -> None:
    dollars, whole = figures.dollars, bill["tokens"]
    cost = figures.cost({**bill, "calls_with_incomplete_usage": 0})
    click.echo(f"{whole:,} input tokens are recorded, at an estimated {cost}. Their split is an estimate.\n")
    print_table(
        (">TOKENS", ">SHARE", ">COST", "PART"),
        (
            (f"{it['tokens']:,}", figures.percent(it["tokens"] / whole), dollars(it["cost_usd"]), it["label"])
            for it in bill["parts"]
        ),
    )
    if steps := bill["costliest_steps"]:
        click.echo()
        print_table(
            ("COSTLIEST STEP", ">SIZE", ">CALLS", ">COST", "PART", "WHAT"),
            (
                (it["step"], f"{it['size']:,}", it["calls"], dollars(it["cost_usd"]), it["key"], it["text"])
                for it in steps
            ),
        )
    if misses := bill["cache_misses"]:
        click.echo()
        print_table(
            ("CACHE MISS", "TIME", ">TOKENS", ">EXTRA COST", "LIKELY CAUSE"),
            (
                (it["step"], local_time(it["time"]), f"{it['tokens']:,}", dollars(it["cost_usd"]), it["likely_cause"])
                for it in misses
            ),
        )


def _print_worked(it: "Worked") -> None:
    from asz_collector.features.code.commits import commit_line

    _print_session(it)
    lines = [("asked", each["step"], each["text"]) for each in it["asked"]]
    lines += [("asked", "", f"and {it['asked_left_out']} more")] * bool(it["asked_left_out"])
    lines += [("changed", each["step"], each["path"]) for each in it["files"]]
    lines += [("commit", each["step"], commit_line(each)) for each in it["commits"]]
    lines += [("opened", each["step"], each["url"]) for each in it["pull_requests"]]
    lines += [("failed", each["step"], each["text"]) for each in it["failed"]]
    lines += [("open", each["step"], each["text"]) for each in it["left_open"]]
    for kind, step, text in lines:
        print_text(f"{kind:<8}{step:<16}{text}", "  ")


COMMANDS = (files, diff, commit, blame, context, digest, brief)
