"""The questions on annotations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from asz_collector.annotations.types import Draft, one_line
from asz_collector.core.errors import BadRequest
from asz_collector.core.scopes import Scope
from asz_collector.features.annotations import text
from asz_collector.features.annotations.types import (
    AnnotateOptions,
    AnnotationId,
    Annotations,
    Edits,
    NewValue,
    RemovedAnnotation,
)
from asz_collector.features.sessions.reading import get_session, get_step
from asz_collector.queries.client import Client
from asz_collector.queries.declarations import Command, SessionId, client_question, question
from asz_collector.queries.parameters import listed
from asz_collector.queries.types import DescribedAnnotation

if TYPE_CHECKING:
    from asz_collector.queries.request import Request

_ALL = "/api/sessions/{id}/annotations"
_ONE = _ALL + "/{annotation}"


@question(_ALL)
def get_annotations(request: "Request") -> Annotations:
    """Lists the titles, stars, tags, notes and scores of a session and its steps, oldest first."""
    from asz_collector.queries.annotations import annotations_of

    return {"annotations": annotations_of(request.session)}


@question(_ALL, method="POST", scope=Scope.ANNOTATE)
def post_annotation(request: "Request", draft: Draft) -> DescribedAnnotation:
    """Adds one annotation."""
    from asz_collector.features.annotations import editing
    from asz_collector.queries.annotations import describe

    (added,) = editing.edit(request.session, editing.author_of(request.caller), [draft])
    return describe(added, request.session.row)


@question(_ALL, method="PATCH", scope=Scope.ANNOTATE)
def patch_annotations(request: "Request", edits: Edits) -> Annotations:
    """Adds and removes several annotations, all or none. It returns the session's annotations afterwards."""
    from asz_collector.features.annotations import editing

    editing.edit(request.session, editing.author_of(request.caller, edits.author), edits.add, edits.remove)
    request.renew_view()
    return request.ask(get_annotations)


@question(_ONE, method="PATCH", scope=Scope.ANNOTATE)
def patch_annotation(request: "Request", named: AnnotationId, new: NewValue) -> DescribedAnnotation:
    """Gives an annotation another value."""
    from asz_collector.features.annotations import editing
    from asz_collector.queries.annotations import describe

    changed = editing.change(request.session, editing.author_of(request.caller), named.annotation, new.value)
    return describe(changed, request.session.row)


@question(_ONE, method="DELETE", scope=Scope.ANNOTATE)
def delete_annotation(request: "Request", named: AnnotationId) -> RemovedAnnotation:
    """Removes an annotation. Only its author or an admin can remove a note or a score."""
    from asz_collector.features.annotations import editing

    editing.edit(request.session, editing.author_of(request.caller), removed=[named.annotation])
    return {"removed": named.annotation}


@client_question(
    command=Command(
        "annotate",
        text.print_annotations,
        arguments=("id",),
        hidden=("remove_title",),
        defaults=lambda given: {"remove_title": given.get("title") == ""},
    )
)
def annotate(client: Client, session: SessionId, options: AnnotateOptions) -> Annotations:
    """Adds a title, a star, tags, notes or scores to a session.

    It then lists the session's annotations, and with no option does only that.
    """
    added, held = list(_drafts(options)), client.ask(get_annotations, session)
    removed = [*listed(options.remove), *_to_remove(client, session, options, held)]
    if not added and not removed:
        return held
    edits = Edits(add=tuple(added), remove=tuple(removed), author=options.author)
    return client.ask(patch_annotations, edits, id=client.ask(get_session, session)["link_id"])


def _drafts(options: AnnotateOptions) -> Iterator[Draft]:
    step = options.step
    if options.title:
        yield Draft(kind="title", value=options.title, step=step)
    if options.star:
        yield Draft(kind="star", step=step)
    yield from (Draft(kind="tag", name=it, step=step) for it in listed(options.tag))
    yield from (Draft(kind="note", value=it, step=step) for it in listed(options.note))
    for name, sign, value in (it.partition("=") for it in listed(options.score)):
        if not sign:
            raise BadRequest("--score: expected NAME=VALUE, such as task-done=1")
        yield Draft(kind="score", name=name, value=value, step=step)


def _to_remove(client: Client, session: SessionId, options: AnnotateOptions, held: Annotations) -> list[str]:
    unwanted: set[tuple[str, str | None]] = {("tag", one_line(it)) for it in listed(options.untag)}
    if options.star is False:
        unwanted.add(("star", None))
    if options.remove_title:
        unwanted.add(("title", None))
    step = client.ask(get_step, session, step=options.step)["id"] if options.step and unwanted else None
    return [it["id"] for it in held["annotations"] if it["step"] == step and (it["kind"], it["name"]) in unwanted]
