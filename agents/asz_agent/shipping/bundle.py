"""Writes batches as a bundle, the file that `asz import` reads."""

from collections.abc import Iterable
from typing import IO

from asz_proto.session_data_pb2 import SessionData

MAGIC = b"asz bundle 1\n"
_LENGTH_BYTES = 4


def write_bundle(file: IO[bytes], batches: Iterable[SessionData]) -> None:
    """Writes each batch after its length. A final length of zero shows that the file is complete."""
    file.write(MAGIC)
    for batch in batches:
        file.write(batch.ByteSize().to_bytes(_LENGTH_BYTES, "big") + batch.SerializeToString())
    file.write(bytes(_LENGTH_BYTES))
