"""Reads a session's annotations in the form that the routes give."""

import msgspec

from asz_collector.annotations import storage
from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.verdicts import Details
from asz_collector.core.clock import rfc3339
from asz_collector.queries.lookup import Session
from asz_collector.queries.types import DescribedAnnotation, Json
from asz_collector.store.sql import AnyRow


def list_annotations(session: Session) -> Json:
    """For replays and exports, which take plain JSON."""
    return {"annotations": annotations_of(session)}


def annotations_of(session: Session) -> list[DescribedAnnotation]:
    return [describe(it, session.row) for it in storage.of(session.view.connection, session.key)]


def describe(annotation: Annotation, session: AnyRow) -> DescribedAnnotation:
    value: str | float | bool = annotation.text if annotation.number is None else annotation.number
    described = DescribedAnnotation(
        id=annotation.id,
        kind=annotation.kind,
        name=annotation.name or None,
        value=True if annotation.kind == "star" else annotation.name if annotation.kind == "tag" else value,
        author=annotation.author,
        origin=annotation.origin,
        step=annotation.step or None,
        time=rfc3339(annotation.time),
    )
    if annotation.kind == "score":
        details = Details.of(annotation)
        described |= {"label": annotation.text or None, "reason": details.reason}
        if annotation.origin == "judge":
            described |= {
                "cited_steps": list(details.cited_steps),
                "model": details.model,
                "rubric_version": details.rubric_version,
                "seen": msgspec.to_builtins(details.seen),
                "stale": details.is_stale(session),
            }
    return described
