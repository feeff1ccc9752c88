"""The commands and tools on one session. They combine the questions in reading.py."""

from typing import Annotated

from msgspec import Struct

from asz_assembler.records import MAIN
from asz_collector.features.sessions import show, text
from asz_collector.features.sessions.reading import get_lineage, get_outline, get_session, get_step, get_talk
from asz_collector.queries.arguments import about
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, SessionId, Tool, client_question
from asz_collector.queries.parameters import Paging
from asz_collector.queries.session import parameters, results
from asz_collector.queries.types import Json


@client_question(command=Command("show", show.print_shown, arguments=("id",)))
def show_session(client: Client, part: show.Part) -> show.Shown:
    """Shows one session. The start of any id is enough."""
    return show.fetch(client, part)


@client_question(command=Command("lineage", text.print_lineage, arguments=("id",)))
def lineage(client: Client, session: SessionId, hops: parameters.Hops) -> results.LineageReport:
    """Shows what a session continues, and what came from it."""
    return client.ask(get_lineage, hops, session_id=client.ask(get_session, session)["link_id"])


@client_question(tool=Tool("outline", defaults={"limit": 30}, describe=text.as_described))
def outline(client: Client, session: SessionId, asked: parameters.Outlining, paging: Paging) -> Json:
    """Outlines a session in one line for each Talk (a prompt and the work on it): time, cost,
    errors, findings, ending.
    """
    return text.describe_outline(
        client,
        client.ask(get_session, session),
        client.ask(get_outline, session, asked, paging),
        is_first_page=not paging.cursor,
    )


class TalkChoice(Struct, frozen=True, kw_only=True):
    talk: Annotated[int | str, about("The Talk's number in the outline, or its id.")]
    stream: parameters.StreamId = MAIN


@client_question(tool=Tool("read_talk", defaults={"limit": 40}, describe=text.as_described))
def read_talk(client: Client, session: SessionId, wanted: TalkChoice, paging: Paging) -> Json:
    """Lists the steps of one Talk, with the start of each text. `read_step` gives a step in full."""
    talk = client.ask(get_talk, session, paging, talk=str(wanted.talk), stream=wanted.stream)
    return text.describe_talk(client, client.ask(get_session, session)["link_id"], talk)


class TextStart(Struct, frozen=True, kw_only=True):
    start: Annotated[int, about("The `next_start` of the answer before, for a long text.", ge=0)] = 0


@client_question(tool=Tool("read_step", describe=text.as_described))
def read_step(client: Client, session: SessionId, wanted: parameters.StepId, piece: TextStart) -> Json:
    """Returns one step in full: a prompt, a reply, or a tool call with its output."""
    step = client.ask(get_step, session, wanted, whole=True)
    return text.describe_step(client, client.ask(get_session, session)["link_id"], step, piece.start)
