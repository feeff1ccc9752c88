"""The Talks whose prompt or reply is closest in meaning to a query."""

from collections.abc import Iterator

from sqlalchemy import func, select

from asz_collector.features.search.types import Indexed
from asz_collector.projections import embedder
from asz_collector.queries.view import View
from asz_collector.store.index.base import Match, SearchFilter
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.search import embedded, embeddings
from asz_collector.store.schema.structure import sessions

# Texts that have nothing to do with each other come up to about this.
MIN_SIMILARITY = 0.2
_ROWS_AT_ONCE = 5000


def closest(view: View, text: str, within: SearchFilter) -> Iterator[Match]:
    """Yields the closest Talks first. A Talk can come twice, by its prompt and by its reply."""
    model = embedder.load(view.settings.meaning_model)
    import numpy

    (asked,) = model.vectors([text])
    query = within.apply(select(embeddings), embeddings).add_columns(embeddings.c.vector)
    rows = view.connection.execute(
        query.where(embeddings.c.model == model.number).execution_options(yield_per=_ROWS_AT_ONCE)
    )
    near: list[tuple[float, Match]] = []
    for some in rows.partitions():
        vectors = numpy.frombuffer(b"".join(it.vector for it in some), "int8").reshape(len(some), -1).astype("float32")
        scores = (vectors @ asked / numpy.linalg.norm(vectors, axis=1)).tolist()
        near += [
            (score, Match(it.time, it.owner, it.session, it.step))
            for score, it in zip(scores, some, strict=True)
            if score >= MIN_SIMILARITY
        ]
    return (match for _, match in sorted(near, reverse=True))


def indexed(view: View) -> Indexed:
    model = view.settings.meaning_model
    is_done = same_session(embedded, sessions) & (embedded.c.model == embedder.load(model).number)
    counts = select(func.sum(embedded.c.talks), func.sum(sessions.c.talks)).select_from(
        sessions.outerjoin(embedded, is_done)
    )
    done, total = view.connection.execute(counts.where(view.visible(sessions))).one()
    return {"talks": int(min(done or 0, total or 0)), "of": int(total or 0), "model": model}
