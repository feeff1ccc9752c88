"""The replay of one session, and the parts that it fetches."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, to_builtins

from asz_assembler.records import MAIN
from asz_collector.core.errors import BadRequest
from asz_collector.queries.parameters import Filters, Paging, Values
from asz_collector.queries.session import evidence, relatives
from asz_collector.queries.totals import breakdown
from asz_collector.rendering import pieces
from asz_collector.rendering.environment import session_url
from asz_collector.rendering.replay import Replay
from asz_collector.web.filter_bar import filter_bar
from asz_collector.web.responses import part, render, render_tab
from asz_collector.web.routing import HTML, Call, Routes

routes = Routes(HTML)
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


def _replay(call: Call, replay: Replay) -> web.Response:
    if "pane" in call.request.query:
        return part("parts/talks.html", "pane", replay, replay.stream)
    return render(call, "session.html", r=replay)


@routes.on("/sessions/{id}")
def session_page(call: Call) -> web.Response:
    return _replay(call, Replay(call.session))


@routes.on("/sessions/{id}/streams/{stream}")
def stream_page(call: Call) -> web.Response:
    return _replay(call, Replay(call.session).show_stream(call.path["stream"]))


@routes.on("/sessions/{id}/talks/{talk}")
def talk_page(call: Call) -> web.Response:
    return _replay(call, Replay(call.session).show_talk(call.path["talk"]))


@routes.on("/sessions/{id}/steps/{step}")
def step_page(call: Call) -> web.Response:
    return _replay(call, Replay(call.session).show_step(call.path["step"]))


@routes.on("/sessions/{id}/talks/{talk}/original")
def original_talk_page(call: Call) -> web.Response:
    session, talk = relatives.original(call.session, call.path["talk"])
    return web.Response(status=302, headers={"Location": session_url(session, "talks", talk)})


@routes.on("/sessions/{id}/steps", breakdown.CountedSteps, Filters, Paging)
def counted_steps_page(call: Call) -> web.Response:
    bar, counted = filter_bar(call), call.query(breakdown.CountedSteps)
    if bar.problems:
        raise BadRequest("; ".join(f"{name}: {problem}" for name, problem in bar.problems.items()))
    found = breakdown.by_step(call.session, bar.filters, counted, call.query(Paging))
    return render_tab(call, "steps.html", zone=bar.zone, **found)


@routes.on("/parts/sessions/{id}/header")
def header_part(call: Call) -> web.Response:
    return part("parts/header.html", "header", Replay(call.session))


@routes.on("/parts/sessions/{id}/outline")
def outline_part(call: Call) -> web.Response:
    return part("parts/session.html", "outline", Replay(call.session))


@routes.on("/parts/sessions/{id}/contents", Window)
def contents_part(call: Call) -> web.Response:
    return part("parts/session.html", "contents", Replay(call.session), call.query(Window).start)


@routes.on("/parts/sessions/{id}/files")
def files_part(call: Call) -> web.Response:
    return part("parts/session.html", "files", Replay(call.session))


@routes.on("/parts/sessions/{id}/stream", Window)
def stream_part(call: Call) -> web.Response:
    return part("parts/talks.html", "stream", Replay(call.session), call.query(Window).stream, False)


@routes.on("/parts/sessions/{id}/talks", Window)
def talks_part(call: Call) -> web.Response:
    window = call.query(Window)
    return part(
        "parts/talks.html", "chat" if window.brief else "talks", Replay(call.session), window.stream, window.start
    )


@routes.on("/parts/sessions/{id}/steps", Window)
def steps_part(call: Call) -> web.Response:
    window = call.query(Window)
    return part("parts/steps.html", "steps", Replay(call.session), window.stream, window.talk, window.start)


@routes.on("/parts/sessions/{id}/steps/{step}", Piece)
def step_part(call: Call) -> web.Response:
    replay, piece = Replay(call.session), call.query(Piece)
    step = replay.step(call.path["step"])
    if piece.mark:
        words = [piece.mark] if isinstance(piece.mark, str) else piece.mark
        return part("parts/texts.html", "excerpt", pieces.excerpt(step, words))
    if piece.part is None:
        return part("parts/steps.html", "body", replay, step)
    step["sent"] = replay.sent(step["id"]) if piece.part == "sent" else ()
    return part("parts/texts.html", "long_text", replay, step, piece.part, piece.index, piece.start)


@routes.on("/parts/sessions/{id}/steps/{step}/sent")
def sent_part(call: Call) -> web.Response:
    step = {"id": call.path["step"], "content": None, "sent": (replay := Replay(call.session)).sent(call.path["step"])}
    return part("parts/texts.html", "sent", replay, step)


@routes.on("/parts/sessions/{id}/steps/{step}/evidence")
def evidence_part(call: Call) -> web.Response:
    replay = Replay(call.session)
    return part("parts/evidence.html", "of_step", replay, replay.step(call.path["step"]))


@routes.on("/parts/sessions/{id}/record", evidence.RecordAt)
def record_part(call: Call) -> web.Response:
    return part("parts/evidence.html", "records", Replay(call.session), [to_builtins(call.query(evidence.RecordAt))])
