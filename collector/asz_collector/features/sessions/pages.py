"""The replay of one session, the parts that it fetches, and the page of a conversation."""

from collections import deque
from typing import Annotated

from msgspec import Meta, Struct, to_builtins

from asz_assembler.records import MAIN
from asz_collector.core.errors import BadRequest
from asz_collector.exports import full_session, personal_details
from asz_collector.features.sessions import list_pages  # noqa: F401 (It declares its pages.)
from asz_collector.queries.parameters import Filters, Paging, Values
from asz_collector.queries.session import relatives
from asz_collector.queries.session.conversations import describe_conversation
from asz_collector.queries.session.parameters import RecordAt
from asz_collector.queries.totals import breakdown
from asz_collector.rendering import pieces
from asz_collector.rendering.environment import session_url
from asz_collector.rendering.filter_bar import filter_bar
from asz_collector.rendering.pages import Html, PageRequest, Redirect, page
from asz_collector.rendering.replay import TALKS_A_PAGE, Replay
from asz_collector.rendering.responses import part, render, render_tab

Ordinal = Annotated[int, Meta(ge=0, lt=2**31)]


class Window(Struct, frozen=True, kw_only=True):
    stream: str = MAIN
    talk: Ordinal = 0
    start: Ordinal = 0
    brief: bool = False  # Prompts and replies alone.


class Piece(Struct, frozen=True, kw_only=True):
    part: pieces.Part | None = None
    index: Ordinal = 0
    start: Ordinal = 0
    mark: Values = None  # Words to find in the step.


def _replay(request: PageRequest, replay: Replay) -> Html:
    if "pane" in request.query:
        return part("parts/talks.html", "pane", replay, replay.stream)
    return render(request, "sessions/session.html", r=replay)


@page("/sessions/{id}")
def session_page(request: PageRequest) -> Html:
    return _replay(request, Replay(request.session))


@page("/sessions/{id}/streams/{stream}")
def stream_page(request: PageRequest) -> Html:
    return _replay(request, Replay(request.session).show_stream(request.arguments["stream"]))


@page("/sessions/{id}/talks/{talk}")
def talk_page(request: PageRequest) -> Html:
    return _replay(request, Replay(request.session).show_talk(request.arguments["talk"]))


@page("/sessions/{id}/steps/{step}")
def step_page(request: PageRequest) -> Html:
    return _replay(request, Replay(request.session).show_step(request.arguments["step"]))


@page("/sessions/{id}/talks/{talk}/original")
def original_talk_page(request: PageRequest) -> Redirect:
    session, talk = relatives.original(request.session, request.arguments["talk"])
    return Redirect(session_url(session, "talks", talk))


@page("/sessions/{id}/steps", breakdown.CountedSteps, Filters, Paging)
def counted_steps_page(request: PageRequest) -> Html:
    bar, counted = filter_bar(request), request.parameters(breakdown.CountedSteps)
    if bar.problems:
        raise BadRequest("; ".join(f"{name}: {problem}" for name, problem in bar.problems.items()))
    found = breakdown.by_step(request.session, bar.filters, counted, request.parameters(Paging))
    return render_tab(request, "sessions/steps.html", zone=bar.zone, **found)


@page("/parts/sessions/{id}/header")
def header_part(request: PageRequest) -> Html:
    return part("parts/header.html", "header", Replay(request.session), request.caller)


@page("/parts/sessions/{id}/personal-details")
def personal_details_part(request: PageRequest) -> Html:
    found = personal_details.PersonalDetails()
    deque(found.watch(full_session.session_json(request.session)), maxlen=0)
    return part("parts/header.html", "personal_details", found.sentence())


@page("/parts/sessions/{id}/outline")
def outline_part(request: PageRequest) -> Html:
    return part("parts/session.html", "outline", Replay(request.session))


@page("/parts/sessions/{id}/contents", Window)
def contents_part(request: PageRequest) -> Html:
    return part("parts/session.html", "contents", Replay(request.session), request.parameters(Window).start)


@page("/parts/sessions/{id}/files")
def files_part(request: PageRequest) -> Html:
    return part("parts/session.html", "files", Replay(request.session))


@page("/parts/sessions/{id}/stream", Window)
def stream_part(request: PageRequest) -> Html:
    return part("parts/talks.html", "stream", Replay(request.session), request.parameters(Window).stream, False)


@page("/parts/sessions/{id}/talks", Window)
def talks_part(request: PageRequest) -> Html:
    window = request.parameters(Window)
    return part(
        "parts/talks.html", "chat" if window.brief else "talks", Replay(request.session), window.stream, window.start
    )


@page("/parts/sessions/{id}/steps", Window)
def steps_part(request: PageRequest) -> Html:
    window = request.parameters(Window)
    return part("parts/steps.html", "steps", Replay(request.session), window.stream, window.talk, window.start)


@page("/parts/sessions/{id}/steps/{step}", Piece)
def step_part(request: PageRequest) -> Html:
    replay, piece = Replay(request.session), request.parameters(Piece)
    step = replay.step(request.arguments["step"])
    if piece.mark:
        words = [piece.mark] if isinstance(piece.mark, str) else piece.mark
        return part("parts/texts.html", "excerpt", pieces.excerpt(step, words))
    if piece.part is None:
        return part("parts/steps.html", "body", replay, step)
    step["sent"] = replay.sent(step["id"]) if piece.part == "sent" else ()
    return part("parts/texts.html", "long_text", replay, step, piece.part, piece.index, piece.start)


@page("/parts/sessions/{id}/steps/{step}/sent")
def sent_part(request: PageRequest) -> Html:
    step = {
        "id": request.arguments["step"],
        "content": None,
        "sent": (replay := Replay(request.session)).sent(request.arguments["step"]),
    }
    return part("parts/texts.html", "sent", replay, step)


@page("/parts/sessions/{id}/steps/{step}/evidence")
def evidence_part(request: PageRequest) -> Html:
    replay = Replay(request.session)
    return part("parts/evidence.html", "of_step", replay, replay.step(request.arguments["step"]))


@page("/parts/sessions/{id}/record", RecordAt)
def record_part(request: PageRequest) -> Html:
    return part("parts/evidence.html", "records", Replay(request.session), [to_builtins(request.parameters(RecordAt))])


@page("/conversations/{id}")
def conversation_page(request: PageRequest) -> Html:
    return render(
        request,
        "sessions/conversation.html",
        conversation=describe_conversation(request.view, request.arguments["id"]),
        talks_a_page=TALKS_A_PAGE,
    )
