"""The numbers by which sessions and sources are stored.

They are digests of names, so they are the same in every store, need no sequence, and survive a change of owner.
"""

from hashlib import blake2b
from typing import Any, NamedTuple

NO_OWNER = ""
"""The owner of what is collected locally, or before any token exists."""


Owned = tuple[str, int]
"""An owner, and a number that is unique within it."""


class SessionKey(NamedTuple):
    owner: str
    session: int

    @classmethod
    def of(cls, owner: str, runtime: str, native_id: str) -> "SessionKey":
        return cls(owner, digest(runtime, native_id))

    @classmethod
    def in_row(cls, row: Any) -> "SessionKey":
        return cls(row.owner, row.session)


def source_id(host: str, runtime: str, kind: str, name: str, copy: int = 0) -> int:
    return digest(host, runtime, kind, name, str(copy))


def digest(*names: str) -> int:
    """Returns a 63-bit digest of the names, which fits a signed BIGINT."""
    joined = "\x00".join(names).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(joined, digest_size=8).digest(), "big") >> 1
