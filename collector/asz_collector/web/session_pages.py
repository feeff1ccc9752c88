"""The replay of one session, and the parts that it fetches."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct, to_builtins

from asz_assembler.records import MAIN
from asz_collector.queries import evidence, overview
from asz_collector.queries.parameters import Filters, Paging
from asz_collector.rendering.replay import Replay
from asz_collector.web.responses import part, render, render_tab
from asz_collector.web.routing import HTML, Call, Routes

routes = Routes(HTML)
Ordinal = Annotated[int, Meta(ge=0, lt=2**31)]


class Window(Struct, frozen=True, kw_only=True):
    stream: str = MAIN
    talk: Ordinal = 0
    start: Ordinal = 0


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


@routes.on("/sessions/{id}/steps", overview.StepListing, Filters, Paging)
def counted_steps_page(call: Call) -> web.Response:
    found = overview.list_steps(call.session, call.query(overview.StepListing), call.query(Filters), call.query(Paging))
    return render_tab(call, "steps.html", **found)


@routes.on("/parts/sessions/{id}/header")
def header_part(call: Call) -> web.Response:
    return part("parts/header.html", "header", Replay(call.session))


@routes.on("/parts/sessions/{id}/outline")
def outline_part(call: Call) -> web.Response:
    return part("parts/session.html", "outline", Replay(call.session))


@routes.on("/parts/sessions/{id}/files")
def files_part(call: Call) -> web.Response:
    return part("parts/session.html", "files", Replay(call.session))


@routes.on("/parts/sessions/{id}/stream", Window)
def stream_part(call: Call) -> web.Response:
    return part("parts/talks.html", "stream", Replay(call.session), call.query(Window).stream, False)


@routes.on("/parts/sessions/{id}/talks", Window)
def talks_part(call: Call) -> web.Response:
    window = call.query(Window)
    return part("parts/talks.html", "talks", Replay(call.session), window.stream, window.start)


@routes.on("/parts/sessions/{id}/steps", Window)
def steps_part(call: Call) -> web.Response:
    window = call.query(Window)
    return part("parts/steps.html", "steps", Replay(call.session), window.stream, window.talk, window.start)


@routes.on("/parts/sessions/{id}/steps/{step}")
def step_part(call: Call) -> web.Response:
    replay = Replay(call.session)
    return part("parts/steps.html", "body", replay, replay.step(call.path["step"]))


@routes.on("/parts/sessions/{id}/steps/{step}/sent")
def sent_part(call: Call) -> web.Response:
    return part("parts/steps.html", "sent", Replay(call.session), call.path["step"])


@routes.on("/parts/sessions/{id}/steps/{step}/evidence")
def evidence_part(call: Call) -> web.Response:
    replay = Replay(call.session)
    return part("parts/evidence.html", "of_step", replay, replay.step(call.path["step"]))


@routes.on("/parts/sessions/{id}/record", evidence.RecordAt)
def record_part(call: Call) -> web.Response:
    return part("parts/evidence.html", "records", Replay(call.session), [to_builtins(call.query(evidence.RecordAt))])
