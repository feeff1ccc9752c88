from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Shape(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SHAPE_UNSPECIFIED: _ClassVar[Shape]
    SHAPE_LINES: _ClassVar[Shape]
    SHAPE_DOCUMENT: _ClassVar[Shape]
    SHAPE_ROWS: _ClassVar[Shape]
    SHAPE_TELEMETRY: _ClassVar[Shape]

class Gap(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GAP_NONE: _ClassVar[Gap]
    GAP_TOO_LARGE: _ClassVar[Gap]
    GAP_REFUSED: _ClassVar[Gap]
    GAP_PRUNED: _ClassVar[Gap]
    GAP_LOST: _ClassVar[Gap]
    GAP_DAMAGED: _ClassVar[Gap]
SHAPE_UNSPECIFIED: Shape
SHAPE_LINES: Shape
SHAPE_DOCUMENT: Shape
SHAPE_ROWS: Shape
SHAPE_TELEMETRY: Shape
GAP_NONE: Gap
GAP_TOO_LARGE: Gap
GAP_REFUSED: Gap
GAP_PRUNED: Gap
GAP_LOST: Gap
GAP_DAMAGED: Gap

class SourceKey(_message.Message):
    __slots__ = ("host", "runtime", "kind", "name", "copy")
    HOST_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    COPY_FIELD_NUMBER: _ClassVar[int]
    host: str
    runtime: str
    kind: str
    name: str
    copy: int
    def __init__(self, host: _Optional[str] = ..., runtime: _Optional[str] = ..., kind: _Optional[str] = ..., name: _Optional[str] = ..., copy: _Optional[int] = ...) -> None: ...

class ByteRange(_message.Message):
    __slots__ = ("offset", "length")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    offset: int
    length: int
    def __init__(self, offset: _Optional[int] = ..., length: _Optional[int] = ...) -> None: ...

class SessionData(_message.Message):
    __slots__ = ("source", "shape", "path", "generation", "offset", "length", "data", "gap", "partial", "masked", "digest", "previous_digest", "modified_ms", "attributes", "without_text")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    MASKED_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_DIGEST_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_MS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_TEXT_FIELD_NUMBER: _ClassVar[int]
    source: SourceKey
    shape: Shape
    path: str
    generation: int
    offset: int
    length: int
    data: bytes
    gap: Gap
    partial: bool
    masked: _containers.RepeatedCompositeFieldContainer[ByteRange]
    digest: bytes
    previous_digest: bytes
    modified_ms: int
    attributes: _containers.RepeatedScalarFieldContainer[str]
    without_text: bool
    def __init__(self, source: _Optional[_Union[SourceKey, _Mapping]] = ..., shape: _Optional[_Union[Shape, str]] = ..., path: _Optional[str] = ..., generation: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ..., data: _Optional[bytes] = ..., gap: _Optional[_Union[Gap, str]] = ..., partial: _Optional[bool] = ..., masked: _Optional[_Iterable[_Union[ByteRange, _Mapping]]] = ..., digest: _Optional[bytes] = ..., previous_digest: _Optional[bytes] = ..., modified_ms: _Optional[int] = ..., attributes: _Optional[_Iterable[str]] = ..., without_text: _Optional[bool] = ...) -> None: ...

class SourceState(_message.Message):
    __slots__ = ("source", "generation", "size", "digest", "path", "forgotten", "partial")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    source: SourceKey
    generation: int
    size: int
    digest: bytes
    path: str
    forgotten: bool
    partial: bool
    def __init__(self, source: _Optional[_Union[SourceKey, _Mapping]] = ..., generation: _Optional[int] = ..., size: _Optional[int] = ..., digest: _Optional[bytes] = ..., path: _Optional[str] = ..., forgotten: _Optional[bool] = ..., partial: _Optional[bool] = ...) -> None: ...
