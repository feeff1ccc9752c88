"""Encodes and decodes the assembler's objects for the `body` columns."""

import functools
import threading
from typing import TypeVar

import msgspec
import zstandard

from asz_assembler.model import Step

T = TypeVar("T")

encode = msgspec.msgpack.Encoder().encode

# Steps are most of the derived data, and too short to compress well without a dictionary. Never change these bytes:
# stored steps cannot be read with any others.
_STEP_WORDS = zstandard.ZstdCompressionDict(
    b"".join(
        map(
            encode,
            (
                *("thinking", "injected", "input", "other", "TodoWrite", "claude-opus-4-", "claude-haiku-4-5-20251001"),
                *("claude-sonnet-4-20250514", "model_call", "msg_01", "toolu_01", "exact_unique"),
                ["claude-sonnet-4-5-20250929", False, False, "observed_replayable", *[None] * 6, [], []],
                [*[None] * 9, False, False, "observed_replayable", *[None] * 6, [], []],
            ),
        )
    ),
    zstandard.DICT_TYPE_RAWCONTENT,
)


class _StepCodec(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(-1, _STEP_WORDS).compress
        self.decompress = zstandard.ZstdDecompressor(_STEP_WORDS).decompress


_step_codec = _StepCodec()


def decode(type_: type[T], body: bytes) -> T:
    value: T = _decoder(type_).decode(_step_codec.decompress(body) if type_ is Step else body)  # type: ignore[arg-type]
    return value


def encode_step(step: Step) -> bytes:
    return _step_codec.compress(encode(step))


_decoder = functools.cache(msgspec.msgpack.Decoder)
