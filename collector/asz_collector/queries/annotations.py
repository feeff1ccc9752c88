"""A session's annotations, as the routes give them."""

import msgspec

from asz_collector.annotations import storage
from asz_collector.annotations.storage import Annotation
from asz_collector.annotations.verdicts import Details
from asz_collector.core.clock import rfc3339
from asz_collector.queries.lookup import Session
from asz_collector.queries.types import Json
from asz_collector.store.sql import AnyRow


def list_annotations(session: Session) -> Json:
    return {"annotations": [describe(it, session.row) for it in storage.of(session.view.connection, session.key)]}


def describe(it: Annotation, session: AnyRow) -> Json:
    value = {"star": True, "tag": it.name}.get(it.kind, it.text if it.number is None else it.number)
    described = {
        "id": it.id,
        "kind": it.kind,
        "name": it.name or None,
        "value": value,
        "author": it.author,
        "origin": it.origin,
        "step": it.step or None,
        "time": rfc3339(it.time),
    }
    if it.kind == "score":
        details = Details.of(it)
        described |= {"label": it.text or None, "reason": details.reason}
        if it.origin == "judge":
            described |= msgspec.to_builtins(details) | {"stale": details.is_stale(session)}
            del described["extent"]
    return described
