from asz_proto import session_data_pb2 as _session_data_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SyncRequest(_message.Message):
    __slots__ = ("host", "can_omit_text")
    HOST_FIELD_NUMBER: _ClassVar[int]
    CAN_OMIT_TEXT_FIELD_NUMBER: _ClassVar[int]
    host: str
    can_omit_text: bool
    def __init__(self, host: _Optional[str] = ..., can_omit_text: _Optional[bool] = ...) -> None: ...

class SyncResponse(_message.Message):
    __slots__ = ("sources", "refuses_text")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    REFUSES_TEXT_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedCompositeFieldContainer[_session_data_pb2.SourceState]
    refuses_text: bool
    def __init__(self, sources: _Optional[_Iterable[_Union[_session_data_pb2.SourceState, _Mapping]]] = ..., refuses_text: _Optional[bool] = ...) -> None: ...

class AgentStatus(_message.Message):
    __slots__ = ("host", "version", "sources", "lag_bytes", "spool_bytes", "last_error", "ephemeral")
    HOST_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    LAG_BYTES_FIELD_NUMBER: _ClassVar[int]
    SPOOL_BYTES_FIELD_NUMBER: _ClassVar[int]
    LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    EPHEMERAL_FIELD_NUMBER: _ClassVar[int]
    host: str
    version: str
    sources: int
    lag_bytes: int
    spool_bytes: int
    last_error: str
    ephemeral: bool
    def __init__(self, host: _Optional[str] = ..., version: _Optional[str] = ..., sources: _Optional[int] = ..., lag_bytes: _Optional[int] = ..., spool_bytes: _Optional[int] = ..., last_error: _Optional[str] = ..., ephemeral: _Optional[bool] = ...) -> None: ...

class ShipRequest(_message.Message):
    __slots__ = ("batches", "status")
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    batches: _containers.RepeatedCompositeFieldContainer[_session_data_pb2.SessionData]
    status: AgentStatus
    def __init__(self, batches: _Optional[_Iterable[_Union[_session_data_pb2.SessionData, _Mapping]]] = ..., status: _Optional[_Union[AgentStatus, _Mapping]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("outcome", "state", "reason")
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        OUTCOME_UNSPECIFIED: _ClassVar[Receipt.Outcome]
        STORED: _ClassVar[Receipt.Outcome]
        OUT_OF_STEP: _ClassVar[Receipt.Outcome]
        FORGOTTEN: _ClassVar[Receipt.Outcome]
        REFUSED: _ClassVar[Receipt.Outcome]
    OUTCOME_UNSPECIFIED: Receipt.Outcome
    STORED: Receipt.Outcome
    OUT_OF_STEP: Receipt.Outcome
    FORGOTTEN: Receipt.Outcome
    REFUSED: Receipt.Outcome
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    outcome: Receipt.Outcome
    state: _session_data_pb2.SourceState
    reason: str
    def __init__(self, outcome: _Optional[_Union[Receipt.Outcome, str]] = ..., state: _Optional[_Union[_session_data_pb2.SourceState, _Mapping]] = ..., reason: _Optional[str] = ...) -> None: ...

class ShipResponse(_message.Message):
    __slots__ = ("receipts",)
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ...) -> None: ...

class StartRequest(_message.Message):
    __slots__ = ("host",)
    HOST_FIELD_NUMBER: _ClassVar[int]
    host: str
    def __init__(self, host: _Optional[str] = ...) -> None: ...

class StartResponse(_message.Message):
    __slots__ = ("secret", "code", "url", "lifetime_seconds")
    SECRET_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    secret: str
    code: str
    url: str
    lifetime_seconds: int
    def __init__(self, secret: _Optional[str] = ..., code: _Optional[str] = ..., url: _Optional[str] = ..., lifetime_seconds: _Optional[int] = ...) -> None: ...

class FinishRequest(_message.Message):
    __slots__ = ("secret",)
    SECRET_FIELD_NUMBER: _ClassVar[int]
    secret: str
    def __init__(self, secret: _Optional[str] = ...) -> None: ...

class FinishResponse(_message.Message):
    __slots__ = ("token", "owner")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    token: str
    owner: str
    def __init__(self, token: _Optional[str] = ..., owner: _Optional[str] = ...) -> None: ...
