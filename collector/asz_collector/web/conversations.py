"""A conversation, as JSON and as a page."""

from aiohttp import web

from asz_collector.queries.session.conversations import describe_conversation
from asz_collector.queries.view import Json
from asz_collector.rendering.replay import TALKS_A_PAGE
from asz_collector.web.responses import render
from asz_collector.web.routing import HTML, JSON, Call, Routes

routes = Routes(JSON)


@routes.on("/api/conversations/{id}")
def get_conversation(call: Call) -> Json:
    """The sessions of a conversation in order, and their totals. The id of any of them will do."""
    return describe_conversation(call.view, call.path["id"])


@routes.on("/conversations/{id}", media_type=HTML)
def conversation_page(call: Call) -> web.Response:
    return render(call, "conversation.html", conversation=get_conversation(call), talks_a_page=TALKS_A_PAGE)
