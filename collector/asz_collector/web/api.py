"""The routes under /api that read sessions, and the one that forgets them."""

from typing import Literal
from urllib.parse import quote

from aiohttp import web
from msgspec import Struct

from asz_collector import exports
from asz_collector.access.tokens import Scope
from asz_collector.features.team import machines
from asz_collector.queries import filter_values, findings, lineage, sessions, stats, talks
from asz_collector.queries.dashboard import dashboard
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session import evidence, outline, overview, structure
from asz_collector.queries.totals import prices
from asz_collector.queries.view import Json
from asz_collector.upkeep import erasure, removal
from asz_collector.web.access_api import controlled
from asz_collector.web.routing import JSON, Call, Routes

routes = Routes(JSON)


class Export(Struct, frozen=True, kw_only=True):
    format: exports.Format = "html"
    detail: exports.Detail = "work"  # Of Markdown.
    tz: str | None = None  # The IANA zone of its time; this machine's own if not given.


class Encoding(Struct, frozen=True, kw_only=True):
    format: Literal["json", "csv"] = "json"


class Extent(Struct, frozen=True, kw_only=True):
    whole: bool = False  # No text is cut, however long it is.


@routes.on("/api/filters", Filters)
def get_filter_notes(call: Call) -> Json:
    """For each filter whose value finds nothing, the nearest values or the reason."""
    return {"notes": filter_values.notes(call.view, call.query(Filters))}


@routes.on("/api/stats", Filters, stats.Grouping, Encoding)
def get_stats(call: Call) -> Json | web.Response:
    """Totals, and with `by` groups that add up to them."""
    found = stats.stats(call.view, call.query(Filters), call.query(stats.Grouping).by)
    if call.query(Encoding).format == "csv":
        return _download(exports.stats_csv(found).encode(), "text/csv", "asz-stats.csv")
    return found


@routes.on("/api/prices", Filters)
def get_prices(call: Call) -> Json:
    """Each model that was called, its price and where that came from."""
    return dict(prices.prices(call.view, call.query(Filters)))


@routes.on("/api/dashboard", Filters)
def get_dashboard(call: Call) -> Json:
    """A period's totals by day, project, model, tool, runtime and owner, and those of the period before."""
    return dashboard(call.view, call.query(Filters))


@routes.on("/api/sessions", Filters, sessions.Listing, Paging)
def get_sessions(call: Call) -> Json:
    """Sessions, newest activity first."""
    return sessions.list_sessions(call.view, call.query(Filters), call.query(sessions.Listing), call.query(Paging))


@routes.on("/api/sessions/{id}")
def get_session(call: Call) -> Json:
    """A session with its streams, epochs, segments, relations and open references."""
    return structure.describe_session(call.session)


@routes.on("/api/sessions/{id}", method="DELETE", scope=Scope.FORGET)
def delete_session(call: Call) -> Json:
    """Forgets a session: its evidence, structure and search entries."""
    row = controlled(call)
    call.closing.close()  # An open snapshot would keep the space from being given back.
    shared = removal.forget(call.services.store, [row], actor=call.caller.actor)
    call.services.changes.note_commit()
    return {"forgotten": row.native_id, "shared_sources_kept": shared, "erasure_owed": erasure.pay(call.services.store)}


@routes.on("/api/sessions/{id}/talks", talks.TalkListing, Paging)
def get_talks(call: Call) -> Json:
    """The talks of one stream, in order."""
    return talks.list_talks(call.session, call.query(talks.TalkListing), call.query(Paging))


@routes.on("/api/sessions/{id}/outline", outline.Outlining, Paging)
def get_outline(call: Call) -> Json:
    """A line for each talk of one stream: its prompt, totals and findings, and how it ended."""
    return outline.outline(call.session, call.query(outline.Outlining), call.query(Paging))


@routes.on("/api/sessions/{id}/talks/{talk}", talks.StepPaging)
def get_talk(call: Call) -> Json:
    """A talk's runs and steps, with content and evidence locations."""
    return talks.describe_talk(call.session, call.path["talk"], call.query(talks.StepPaging))


@routes.on("/api/sessions/{id}/steps", overview.StepListing, Filters, Paging)
def get_steps(call: Call) -> Json:
    """The session's steps that the filters select."""
    return overview.list_steps(call.session, call.query(overview.StepListing), call.query(Filters), call.query(Paging))


@routes.on("/api/sessions/{id}/steps/{step}", Extent)
def get_step(call: Call) -> Json:
    """One step."""
    limit = None if call.query(Extent).whole else talks.TEXT_LIMIT
    return talks.describe_step(call.session, call.session.step(call.path["step"]), limit)


@routes.on("/api/sessions/{id}/steps/{step}/content", evidence.ContentPiece)
def get_content(call: Call) -> Json:
    """A piece of a step's request, its result, or what the model was sent."""
    return evidence.step_content(call.session, call.path["step"], call.query(evidence.ContentPiece))


@routes.on("/api/sessions/{id}/record", evidence.RecordAt)
def get_record(call: Call) -> Json:
    """The raw record at an evidence location."""
    return evidence.raw_record(call.session, call.query(evidence.RecordAt))


@routes.on("/api/sessions/{id}/sources")
def get_sources(call: Call) -> Json:
    """The sources that the session is read from, and their recorded gaps."""
    return evidence.list_sources(call.session)


@routes.on("/api/sessions/{id}/unplaced", Paging)
def get_unplaced(call: Call) -> Json:
    """Records that are unknown or unreadable, and spans of no known dialect."""
    return structure.list_unplaced(call.session, call.query(Paging))


@routes.on("/api/sessions/{id}/timeline")
def get_timeline(call: Call) -> Json:
    """The time axis: a lane of steps for each stream, the links between them, and the findings."""
    return overview.timeline(call.session)


@routes.on("/api/sessions/{id}/files")
def get_files(call: Call) -> Json:
    """The files that the session's edits and writes changed."""
    return overview.changed_files(call.session)


@routes.on("/api/sessions/{id}/export", Export, media_type="application/octet-stream")
def get_export(call: Call) -> web.Response:
    """The whole session as one file."""
    chosen = call.query(Export)
    media_type, suffix = exports.FILE_TYPES[chosen.format]
    name = f"asz-{call.session.row.native_id}{suffix}"
    pieces = exports.export(call.session, chosen.format, chosen.detail, Filters(tz=chosen.tz).zone)
    return _download(b"".join(pieces), media_type, name)


@routes.on("/api/findings", findings.FindingListing, Filters, Paging)
def get_findings(call: Call) -> Json:
    """What the checks found."""
    return findings.list_findings(
        call.view, call.query(Filters), call.query(findings.FindingListing), call.query(Paging)
    )


@routes.on("/api/session/lineage/report", lineage.LineageQuery)
def get_lineage(call: Call) -> Json:
    """The sessions that one continues, and those that came from it."""
    return lineage.lineage_report(call.view, call.query(lineage.LineageQuery))


@routes.on("/api/agents", Paging)
def get_agents(call: Call) -> Json:
    """The agents that ship to this collector, with their last contact and lag."""
    return machines.list_agents(call.view, call.query(Paging))


def _download(body: bytes, media_type: str, name: str) -> web.Response:
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return web.Response(body=body, content_type=media_type, headers={"Content-Disposition": disposition})
