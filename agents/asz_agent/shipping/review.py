"""Applies the current privacy settings to the batches that an earlier run left in the spool."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import zstandard

from asz_agent.logs import log
from asz_agent.privacy.admission import Admission, names_a_folder
from asz_agent.privacy.content import ContentRule
from asz_agent.privacy.redaction import Masker
from asz_agent.reading.batches import masked_between
from asz_agent.reading.cursor import Cursor
from asz_agent.reading.databases import Database, DatabaseUnreadable
from asz_agent.reading.files import UNREADABLE, OpenFile
from asz_agent.reading.ledger import Scope
from asz_agent.runtimes import all_runtimes, fields_of
from asz_agent.runtimes.base import Runtime
from asz_agent.shipping.spool import Key, Spool, Spooled
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES, SHAPE_ROWS, SessionData


def withdraw(spool: Spool, admission: Admission, *, before: Scope, now: Scope) -> None:
    """Drops the batches that the settings now exclude. Files that still exist are read again, as far as is allowed."""
    if before == now:
        return
    has_new_filter = admission and (before.include, before.exclude) != (now.include, now.exclude)
    # A deleted file cannot be checked, so it is treated like the other batches of its session.
    sessions: dict[tuple[str, str], bool] = {}
    gone = []
    for key in list(spool.waiting):
        for number, spooled in enumerate(spool.batches(key)):
            path = Path(spooled.batch.path)
            is_permitted: bool | None = _is_below(path, now) or not _is_below(path, before)
            if is_permitted and has_new_filter:
                is_permitted = _is_permitted(spooled.batch, admission)
                if number == 0 and not path.exists():
                    gone.append(key)
            if is_permitted is not None:
                sessions[_session_of(key)] = sessions.get(_session_of(key), True) and is_permitted
            if is_permitted is False:
                _take_back(spool, spooled)
                break
    for key in gone:
        if not sessions.get(_session_of(key)) and (first := next(spool.batches(key), None)):
            _take_back(spool, first)


def strip(spool: Spool, content: ContentRule) -> None:
    """Removes the text that may no longer be sent. If any part of a batch may not be sent, it loses all of its text."""
    if not (content.omits_all or content.text_admission):
        return
    for key in list(spool.waiting):
        for pieces in _records(spool, key):
            last = pieces[-1].batch
            if all(it.batch.without_text for it in pieces):
                continue
            if not content.omits_all and _is_permitted(last, content.text_admission):
                continue
            if not (fields := fields_of(last.source.runtime, last.source.kind)):
                _take_back(spool, pieces[0])
                break
            for piece in pieces:
                piece.batch.without_text = True
                piece.batch.ClearField("masked")
            data = content.stripper.records(_bytes_of(pieces), fields, is_document=last.shape == SHAPE_DOCUMENT)
            _replace(spool, pieces, data, [])


def mask_again(spool: Spool, masker: Masker) -> None:
    for key in list(spool.waiting):
        for pieces in _records(spool, key):
            source = pieces[0].batch.source
            data, ranges = masker.mask(_bytes_of(pieces), fields=fields_of(source.runtime, source.kind))
            if ranges:
                _replace(spool, pieces, data, ranges)


def _bytes_of(pieces: list[Spooled]) -> bytes:
    return b"".join(zstandard.decompress(it.batch.data) for it in pieces)


def _replace(spool: Spool, pieces: list[Spooled], data: bytes, masked: list[tuple[int, int]]) -> None:
    origin = pieces[0].batch.offset
    for piece in pieces:
        batch, start = piece.batch, piece.batch.offset - origin
        batch.data = zstandard.ZstdCompressor(write_checksum=True).compress(data[start : start + batch.length])
        batch.masked.extend(masked_between(masked, start, start + batch.length, origin))
        spool.remove(piece.key, piece.id)
        spool.insert(batch)


def _records(spool: Spool, key: Key) -> Iterator[list[Spooled]]:
    """Groups the batches so that the pieces of one long record stay together, since a secret can span two pieces."""
    pieces: list[Spooled] = []
    for spooled in spool.batches(key):
        if pieces and not (pieces[-1].batch.partial and spooled.batch.offset and spooled.batch.data):
            yield pieces
            pieces = []
        if spooled.batch.data:
            pieces.append(spooled)
    if pieces:
        yield pieces


def _is_permitted(batch: SessionData, admission: Admission) -> bool | None:
    """Says whether a batch may be sent. Returns None if the file is gone and the batch names no folder."""
    runtime = all_runtimes()[batch.source.runtime]
    if batch.shape == SHAPE_ROWS:
        return _are_rows_permitted(runtime, batch, admission)
    lines = zstandard.decompress(batch.data) if batch.data and batch.shape == SHAPE_LINES else b""
    if admission.first_move(runtime, lines) is not None:
        return False
    with contextlib.suppress(*UNREADABLE), contextlib.closing(OpenFile(batch.path)) as file:
        end, objection = admission.of_file(runtime, file, batch.shape)
        return not objection or batch.offset + batch.length <= (end or 0)
    return names_a_folder(lines) or None


def _are_rows_permitted(runtime: Runtime, batch: SessionData, admission: Admission) -> bool:
    try:
        source = Database(runtime, batch.path).source_named(Cursor.after(batch).name)
    except DatabaseUnreadable:
        return False
    return source is not None and not admission.objection_to_rows(runtime, source)


def _take_back(spool: Spool, first: Spooled) -> None:
    log.info("the settings now exclude this source, so it is not sent", path=first.batch.path)
    spool.take_back(first)


def _is_below(path: Path, scope: Scope) -> bool:
    return any(path.is_relative_to(home) for _, home in scope.homes)


def _session_of(key: Key) -> tuple[str, str]:
    name, _ = key
    runtime, _kind, session, *_below = name.split("/")
    return runtime, session
