"""The questions that the store answers on sessions and their parts."""

from typing import TYPE_CHECKING, cast

from asz_collector.features.sessions import text
from asz_collector.queries.arguments import parse
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, SessionId, Tool, question
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.queries.session import parameters, results

if TYPE_CHECKING:
    from asz_collector.queries.request import Request


@question(
    "/api/sessions",
    command=Command("list", text.print_sessions),
    tool=Tool("list_sessions", text.describe_sessions, defaults={"limit": 20}),
)
def get_sessions(
    request: "Request", filters: Filters, listing: parameters.Listing, paging: Paging
) -> results.SessionList:
    """Lists sessions, newest activity first."""
    from asz_collector.queries.sessions import list_sessions

    return cast(results.SessionList, list_sessions(request.view, filters, listing, paging))


@question("/api/sessions/{id}")
def get_session(request: "Request") -> results.SessionDetail:
    """Returns a session with its sub-agents, compactions, periods of activity, relations and missing records."""
    from asz_collector.queries.session.structure import describe_session

    return cast(results.SessionDetail, describe_session(request.session))


@question("/api/sessions/{id}/talks")
def get_talks(request: "Request", listing: parameters.TalkListing, paging: Paging) -> results.TalkList:
    """Lists the Talks of the main agent or of one sub-agent, in order."""
    from asz_collector.queries.talks import list_talks

    return cast(results.TalkList, list_talks(request.session, listing, paging))


@question("/api/sessions/{id}/outline")
def get_outline(request: "Request", asked: parameters.Outlining, paging: Paging) -> results.Outline:
    """Returns a line for each Talk (a prompt and the work on it): its time, cost, errors and findings, and how it
    ended.
    """
    from asz_collector.queries.session.outline import outline

    return outline(request.session, asked, paging)


@question("/api/sessions/{id}/talks/{talk}")
def get_talk(
    request: "Request", wanted: parameters.TalkId, extent: parameters.Extent, paging: parameters.StepPaging
) -> results.TalkDetail:
    """Returns a Talk's runs and steps, with their content and evidence locations."""
    from asz_collector.queries import talks
    from asz_collector.queries.session.outline import numbered_talk

    talk = numbered_talk(request.session, wanted.stream, wanted.talk).id if wanted.stream else wanted.talk
    return cast(
        results.TalkDetail,
        talks.describe_talk(request.session, talk, paging, None if extent.whole else talks.TEXT_LIMIT),
    )


@question("/api/sessions/{id}/steps")
def get_steps(
    request: "Request", listing: parameters.StepListing, filters: Filters, paging: Paging
) -> results.StepList:
    """Lists the session's steps that the filters select, with the start of their text."""
    from asz_collector.queries.session.overview import list_steps

    return cast(results.StepList, list_steps(request.session, listing, filters, paging))


@question("/api/sessions/{id}/steps/{step}")
def get_step(request: "Request", wanted: parameters.StepId, extent: parameters.Extent) -> results.Step:
    """Returns one step."""
    from asz_collector.queries.talks import TEXT_LIMIT, describe_step

    return cast(
        results.Step, describe_step(request.session, request.step(wanted.step), None if extent.whole else TEXT_LIMIT)
    )


@question("/api/sessions/{id}/steps/{step}/content")
def get_content(request: "Request", wanted: parameters.StepId, piece: parameters.ContentPiece) -> results.Content:
    """Returns a piece of a step's request, its result, or what the model was sent."""
    from asz_collector.queries.session.evidence import step_content

    return cast(results.Content, step_content(request.session, wanted.step, piece))


@question("/api/sessions/{id}/record")
def get_record(request: "Request", at: parameters.RecordAt) -> results.RawRecord:
    """Returns the raw record at an evidence location."""
    from asz_collector.queries.session.evidence import raw_record

    return cast(results.RawRecord, raw_record(request.session, at))


@question("/api/sessions/{id}/sources")
def get_sources(request: "Request") -> results.SourceList:
    """Lists the files and traces that the session is read from, and their recorded gaps."""
    from asz_collector.queries.session.evidence import list_sources

    return cast(results.SourceList, list_sources(request.session))


@question("/api/sessions/{id}/unplaced")
def get_unplaced(request: "Request", paging: Paging) -> results.UnplacedList:
    """Lists records that are unknown or unreadable, and spans of no known framework."""
    from asz_collector.queries.session.structure import list_unplaced

    return cast(results.UnplacedList, list_unplaced(request.session, paging))


@question("/api/sessions/{id}/timeline")
def get_timeline(request: "Request") -> results.Timeline:
    """Returns the time axis: a lane of steps for each agent, the links between them, and the findings."""
    from asz_collector.queries.session.overview import timeline

    return cast(results.Timeline, timeline(request.session))


@question("/api/sessions/{id}/files")
def get_files(request: "Request") -> results.TouchedFiles:
    """Lists the files that the session's edits and writes changed."""
    from asz_collector.queries.session.overview import changed_files

    return cast(results.TouchedFiles, changed_files(request.session))


@question("/api/conversations/{id}")
def get_conversation(request: "Request", named: SessionId) -> results.Conversation:
    """Returns the sessions of a conversation in order, and their totals. The id of any of them will do."""
    from asz_collector.queries.session.conversations import describe_conversation

    return cast(results.Conversation, describe_conversation(request.view, named.id))


@question("/api/session/lineage/report")
def get_lineage(request: "Request", query: parameters.LineageQuery) -> results.LineageReport:
    """Lists the sessions that one session continues, and those that came from it."""
    from asz_collector.queries.lineage import lineage_report

    return cast(results.LineageReport, lineage_report(request.view, query))


@question("/api/filters")
def get_filter_notes(request: "Request", _resolved: Filters) -> results.FilterNotes:
    """Returns, for each filter whose value finds nothing, the nearest values or the reason."""
    from asz_collector.queries.filter_values import notes

    # The notes are about the values as they were given.
    return {"notes": notes(request.view, parse(Filters, request.arguments))}


def filter_notes(client: Client, filters: Filters) -> dict[str, str]:
    """Returns, for each filter, why its value finds nothing. It asks only if a filter is given."""
    return {} if filters.is_empty else client.ask(get_filter_notes, filters)["notes"]
