"""The assembler's objects as they rest in `body` columns."""

import functools
from typing import TypeVar

import msgspec

T = TypeVar("T")

encode = msgspec.msgpack.Encoder().encode


def decode(type_: type[T], body: bytes) -> T:
    value: T = _decoder(type_).decode(body)  # type: ignore[arg-type]
    return value


_decoder = functools.cache(msgspec.msgpack.Decoder)
