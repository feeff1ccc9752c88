import datetime

from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Refuser(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REFUSER_UNSPECIFIED: _ClassVar[Refuser]
    REFUSER_PERSON: _ClassVar[Refuser]
    REFUSER_RULE: _ClassVar[Refuser]

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_INPUT: _ClassVar[Kind]
    KIND_QUEUED_INPUT: _ClassVar[Kind]
    KIND_COMMAND: _ClassVar[Kind]
    KIND_COMMAND_OUTPUT: _ClassVar[Kind]
    KIND_RESPONSE: _ClassVar[Kind]
    KIND_TOOL_RESULT: _ClassVar[Kind]
    KIND_INNER_TOOL: _ClassVar[Kind]
    KIND_DELEGATION: _ClassVar[Kind]
    KIND_AGENT_OUTPUT: _ClassVar[Kind]
    KIND_NOTIFICATION: _ClassVar[Kind]
    KIND_RESUME: _ClassVar[Kind]
    KIND_INJECTED: _ClassVar[Kind]
    KIND_BOUNDARY: _ClassVar[Kind]
    KIND_SUMMARY: _ClassVar[Kind]
    KIND_SYNTHETIC: _ClassVar[Kind]
    KIND_API_ERROR: _ClassVar[Kind]
    KIND_INTERRUPT: _ClassVar[Kind]
    KIND_BOOKKEEPING: _ClassVar[Kind]
    KIND_UNKNOWN: _ClassVar[Kind]
    KIND_UNREADABLE: _ClassVar[Kind]
    KIND_SPAN: _ClassVar[Kind]
    KIND_FACTS: _ClassVar[Kind]
    KIND_MEASUREMENT: _ClassVar[Kind]
    KIND_ATTACHMENT: _ClassVar[Kind]
    KIND_NODE: _ClassVar[Kind]
    KIND_ENDING: _ClassVar[Kind]

class PartKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PART_KIND_UNSPECIFIED: _ClassVar[PartKind]
    PART_KIND_TEXT: _ClassVar[PartKind]
    PART_KIND_THINKING: _ClassVar[PartKind]
    PART_KIND_TOOL_REQUEST: _ClassVar[PartKind]

class Category(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CATEGORY_UNSPECIFIED: _ClassVar[Category]
    CATEGORY_SHELL: _ClassVar[Category]
    CATEGORY_READ: _ClassVar[Category]
    CATEGORY_EDIT: _ClassVar[Category]
    CATEGORY_WRITE: _ClassVar[Category]
    CATEGORY_SEARCH: _ClassVar[Category]
    CATEGORY_TODO: _ClassVar[Category]
    CATEGORY_WEB: _ClassVar[Category]
    CATEGORY_SCRIPT: _ClassVar[Category]
    CATEGORY_AGENT: _ClassVar[Category]
    CATEGORY_OTHER: _ClassVar[Category]
    CATEGORY_QUESTION: _ClassVar[Category]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_OK: _ClassVar[Outcome]
    OUTCOME_ERROR: _ClassVar[Outcome]
    OUTCOME_PAUSED: _ClassVar[Outcome]
    OUTCOME_LAUNCHED: _ClassVar[Outcome]

class Qualification(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QUALIFICATION_UNSPECIFIED: _ClassVar[Qualification]
    QUALIFICATION_OBSERVED_REPLAYABLE: _ClassVar[Qualification]
    QUALIFICATION_OBSERVED_REPORT_ONLY: _ClassVar[Qualification]
    QUALIFICATION_PROPOSED: _ClassVar[Qualification]
    QUALIFICATION_UNAVAILABLE: _ClassVar[Qualification]

class Kinship(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KINSHIP_UNSPECIFIED: _ClassVar[Kinship]
    KINSHIP_CONTINUES: _ClassVar[Kinship]
    KINSHIP_FORKED_FROM: _ClassVar[Kinship]
    KINSHIP_CLEARED_FROM: _ClassVar[Kinship]

class StreamKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STREAM_KIND_UNSPECIFIED: _ClassVar[StreamKind]
    STREAM_KIND_MAIN: _ClassVar[StreamKind]
    STREAM_KIND_CHILD: _ClassVar[StreamKind]
    STREAM_KIND_AUXILIARY: _ClassVar[StreamKind]
REFUSER_UNSPECIFIED: Refuser
REFUSER_PERSON: Refuser
REFUSER_RULE: Refuser
KIND_UNSPECIFIED: Kind
KIND_INPUT: Kind
KIND_QUEUED_INPUT: Kind
KIND_COMMAND: Kind
KIND_COMMAND_OUTPUT: Kind
KIND_RESPONSE: Kind
KIND_TOOL_RESULT: Kind
KIND_INNER_TOOL: Kind
KIND_DELEGATION: Kind
KIND_AGENT_OUTPUT: Kind
KIND_NOTIFICATION: Kind
KIND_RESUME: Kind
KIND_INJECTED: Kind
KIND_BOUNDARY: Kind
KIND_SUMMARY: Kind
KIND_SYNTHETIC: Kind
KIND_API_ERROR: Kind
KIND_INTERRUPT: Kind
KIND_BOOKKEEPING: Kind
KIND_UNKNOWN: Kind
KIND_UNREADABLE: Kind
KIND_SPAN: Kind
KIND_FACTS: Kind
KIND_MEASUREMENT: Kind
KIND_ATTACHMENT: Kind
KIND_NODE: Kind
KIND_ENDING: Kind
PART_KIND_UNSPECIFIED: PartKind
PART_KIND_TEXT: PartKind
PART_KIND_THINKING: PartKind
PART_KIND_TOOL_REQUEST: PartKind
CATEGORY_UNSPECIFIED: Category
CATEGORY_SHELL: Category
CATEGORY_READ: Category
CATEGORY_EDIT: Category
CATEGORY_WRITE: Category
CATEGORY_SEARCH: Category
CATEGORY_TODO: Category
CATEGORY_WEB: Category
CATEGORY_SCRIPT: Category
CATEGORY_AGENT: Category
CATEGORY_OTHER: Category
CATEGORY_QUESTION: Category
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_OK: Outcome
OUTCOME_ERROR: Outcome
OUTCOME_PAUSED: Outcome
OUTCOME_LAUNCHED: Outcome
QUALIFICATION_UNSPECIFIED: Qualification
QUALIFICATION_OBSERVED_REPLAYABLE: Qualification
QUALIFICATION_OBSERVED_REPORT_ONLY: Qualification
QUALIFICATION_PROPOSED: Qualification
QUALIFICATION_UNAVAILABLE: Qualification
KINSHIP_UNSPECIFIED: Kinship
KINSHIP_CONTINUES: Kinship
KINSHIP_FORKED_FROM: Kinship
KINSHIP_CLEARED_FROM: Kinship
STREAM_KIND_UNSPECIFIED: StreamKind
STREAM_KIND_MAIN: StreamKind
STREAM_KIND_CHILD: StreamKind
STREAM_KIND_AUXILIARY: StreamKind

class Record(_message.Message):
    __slots__ = ("session", "runtime", "kind", "id", "parent", "stream", "time", "content", "name", "call", "model", "usage", "parts", "tool", "outcome", "child", "group", "branch", "shared_key", "copied", "replayed", "leading", "opens_run", "rewound", "qualification", "usage_qualification", "duration_ms", "sent", "node", "note", "session_facts", "stream_facts", "refusal", "fetches", "alias", "visit", "scores")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    RUNTIME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    CHILD_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    SHARED_KEY_FIELD_NUMBER: _ClassVar[int]
    COPIED_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_FIELD_NUMBER: _ClassVar[int]
    LEADING_FIELD_NUMBER: _ClassVar[int]
    OPENS_RUN_FIELD_NUMBER: _ClassVar[int]
    REWOUND_FIELD_NUMBER: _ClassVar[int]
    QUALIFICATION_FIELD_NUMBER: _ClassVar[int]
    USAGE_QUALIFICATION_FIELD_NUMBER: _ClassVar[int]
    DURATION_MS_FIELD_NUMBER: _ClassVar[int]
    SENT_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FACTS_FIELD_NUMBER: _ClassVar[int]
    STREAM_FACTS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    FETCHES_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    VISIT_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    session: str
    runtime: str
    kind: Kind
    id: str
    parent: str
    stream: str
    time: _timestamp_pb2.Timestamp
    content: Content
    name: str
    call: str
    model: str
    usage: Usage
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    tool: str
    outcome: Outcome
    child: str
    group: str
    branch: str
    shared_key: str
    copied: bool
    replayed: bool
    leading: bool
    opens_run: bool
    rewound: bool
    qualification: Qualification
    usage_qualification: Qualification
    duration_ms: int
    sent: Content
    node: str
    note: str
    session_facts: SessionFacts
    stream_facts: StreamFacts
    refusal: Refusal
    fetches: bool
    alias: str
    visit: Visit
    scores: _containers.RepeatedCompositeFieldContainer[Score]
    def __init__(self, session: _Optional[str] = ..., runtime: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., id: _Optional[str] = ..., parent: _Optional[str] = ..., stream: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., name: _Optional[str] = ..., call: _Optional[str] = ..., model: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., tool: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., child: _Optional[str] = ..., group: _Optional[str] = ..., branch: _Optional[str] = ..., shared_key: _Optional[str] = ..., copied: _Optional[bool] = ..., replayed: _Optional[bool] = ..., leading: _Optional[bool] = ..., opens_run: _Optional[bool] = ..., rewound: _Optional[bool] = ..., qualification: _Optional[_Union[Qualification, str]] = ..., usage_qualification: _Optional[_Union[Qualification, str]] = ..., duration_ms: _Optional[int] = ..., sent: _Optional[_Union[Content, _Mapping]] = ..., node: _Optional[str] = ..., note: _Optional[str] = ..., session_facts: _Optional[_Union[SessionFacts, _Mapping]] = ..., stream_facts: _Optional[_Union[StreamFacts, _Mapping]] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., fetches: _Optional[bool] = ..., alias: _Optional[str] = ..., visit: _Optional[_Union[Visit, _Mapping]] = ..., scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ...) -> None: ...

class Visit(_message.Message):
    __slots__ = ("stage", "branch", "branches", "attempt")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BRANCHES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    stage: int
    branch: int
    branches: int
    attempt: int
    def __init__(self, stage: _Optional[int] = ..., branch: _Optional[int] = ..., branches: _Optional[int] = ..., attempt: _Optional[int] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("name", "value", "label")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    label: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., label: _Optional[str] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("by", "inferred", "reason")
    BY_FIELD_NUMBER: _ClassVar[int]
    INFERRED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    by: Refuser
    inferred: bool
    reason: str
    def __init__(self, by: _Optional[_Union[Refuser, str]] = ..., inferred: _Optional[bool] = ..., reason: _Optional[str] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("kind", "content", "request")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    kind: PartKind
    content: Content
    request: ToolRequest
    def __init__(self, kind: _Optional[_Union[PartKind, str]] = ..., content: _Optional[_Union[Content, _Mapping]] = ..., request: _Optional[_Union[ToolRequest, _Mapping]] = ...) -> None: ...

class ToolRequest(_message.Message):
    __slots__ = ("id", "name", "category", "paths", "prompt_digest")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_DIGEST_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    category: Category
    paths: _containers.RepeatedScalarFieldContainer[str]
    prompt_digest: str
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., category: _Optional[_Union[Category, str]] = ..., paths: _Optional[_Iterable[str]] = ..., prompt_digest: _Optional[str] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning", "speed", "tier", "region", "web_searches", "incomplete", "local", "audio_input", "audio_output", "audio_cache_read", "image_input", "image_output")
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CACHE_READ_FIELD_NUMBER: _ClassVar[int]
    CACHE_WRITE_FIELD_NUMBER: _ClassVar[int]
    CACHE_WRITE_1H_FIELD_NUMBER: _ClassVar[int]
    REASONING_FIELD_NUMBER: _ClassVar[int]
    SPEED_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    WEB_SEARCHES_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    AUDIO_INPUT_FIELD_NUMBER: _ClassVar[int]
    AUDIO_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    AUDIO_CACHE_READ_FIELD_NUMBER: _ClassVar[int]
    IMAGE_INPUT_FIELD_NUMBER: _ClassVar[int]
    IMAGE_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    reasoning: int
    speed: str
    tier: str
    region: str
    web_searches: int
    incomplete: bool
    local: bool
    audio_input: int
    audio_output: int
    audio_cache_read: int
    image_input: int
    image_output: int
    def __init__(self, input: _Optional[int] = ..., output: _Optional[int] = ..., cache_read: _Optional[int] = ..., cache_write: _Optional[int] = ..., cache_write_1h: _Optional[int] = ..., reasoning: _Optional[int] = ..., speed: _Optional[str] = ..., tier: _Optional[str] = ..., region: _Optional[str] = ..., web_searches: _Optional[int] = ..., incomplete: _Optional[bool] = ..., local: _Optional[bool] = ..., audio_input: _Optional[int] = ..., audio_output: _Optional[int] = ..., audio_cache_read: _Optional[int] = ..., image_input: _Optional[int] = ..., image_output: _Optional[int] = ...) -> None: ...

class Content(_message.Message):
    __slots__ = ("text", "arguments", "description", "command", "language", "edits", "todos", "images", "messages")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    EDITS_FIELD_NUMBER: _ClassVar[int]
    TODOS_FIELD_NUMBER: _ClassVar[int]
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    text: str
    arguments: _struct_pb2.Value
    description: str
    command: str
    language: str
    edits: _containers.RepeatedCompositeFieldContainer[Edit]
    todos: _containers.RepeatedCompositeFieldContainer[Todo]
    images: _containers.RepeatedCompositeFieldContainer[Image]
    messages: _containers.RepeatedCompositeFieldContainer[Message]
    def __init__(self, text: _Optional[str] = ..., arguments: _Optional[_Union[_struct_pb2.Value, _Mapping]] = ..., description: _Optional[str] = ..., command: _Optional[str] = ..., language: _Optional[str] = ..., edits: _Optional[_Iterable[_Union[Edit, _Mapping]]] = ..., todos: _Optional[_Iterable[_Union[Todo, _Mapping]]] = ..., images: _Optional[_Iterable[_Union[Image, _Mapping]]] = ..., messages: _Optional[_Iterable[_Union[Message, _Mapping]]] = ...) -> None: ...

class Edit(_message.Message):
    __slots__ = ("path", "before", "after", "diff")
    PATH_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DIFF_FIELD_NUMBER: _ClassVar[int]
    path: str
    before: str
    after: str
    diff: str
    def __init__(self, path: _Optional[str] = ..., before: _Optional[str] = ..., after: _Optional[str] = ..., diff: _Optional[str] = ...) -> None: ...

class Todo(_message.Message):
    __slots__ = ("text", "status")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    text: str
    status: str
    def __init__(self, text: _Optional[str] = ..., status: _Optional[str] = ...) -> None: ...

class Image(_message.Message):
    __slots__ = ("media_type", "base64")
    MEDIA_TYPE_FIELD_NUMBER: _ClassVar[int]
    BASE64_FIELD_NUMBER: _ClassVar[int]
    media_type: str
    base64: str
    def __init__(self, media_type: _Optional[str] = ..., base64: _Optional[str] = ...) -> None: ...

class Message(_message.Message):
    __slots__ = ("role", "text")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    role: str
    text: str
    def __init__(self, role: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class SessionFacts(_message.Message):
    __slots__ = ("title", "title_rank", "cwd", "repository", "branch", "version", "started", "ended", "end_reason", "handed_over", "channel", "archived", "conversation", "origin", "lineage_unsupported", "attributes")
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TITLE_FIELD_NUMBER: _ClassVar[int]
    TITLE_RANK_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    REPOSITORY_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    END_REASON_FIELD_NUMBER: _ClassVar[int]
    HANDED_OVER_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    ARCHIVED_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    LINEAGE_UNSUPPORTED_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    title: str
    title_rank: int
    cwd: str
    repository: str
    branch: str
    version: str
    started: _timestamp_pb2.Timestamp
    ended: _timestamp_pb2.Timestamp
    end_reason: str
    handed_over: bool
    channel: str
    archived: bool
    conversation: str
    origin: Origin
    lineage_unsupported: bool
    attributes: _containers.ScalarMap[str, str]
    def __init__(self, title: _Optional[str] = ..., title_rank: _Optional[int] = ..., cwd: _Optional[str] = ..., repository: _Optional[str] = ..., branch: _Optional[str] = ..., version: _Optional[str] = ..., started: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., ended: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., end_reason: _Optional[str] = ..., handed_over: _Optional[bool] = ..., channel: _Optional[str] = ..., archived: _Optional[bool] = ..., conversation: _Optional[str] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., lineage_unsupported: _Optional[bool] = ..., attributes: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ("relation", "evidence", "parent", "names_chain", "needs_handover")
    RELATION_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    NAMES_CHAIN_FIELD_NUMBER: _ClassVar[int]
    NEEDS_HANDOVER_FIELD_NUMBER: _ClassVar[int]
    relation: Kinship
    evidence: str
    parent: str
    names_chain: bool
    needs_handover: bool
    def __init__(self, relation: _Optional[_Union[Kinship, str]] = ..., evidence: _Optional[str] = ..., parent: _Optional[str] = ..., names_chain: _Optional[bool] = ..., needs_handover: _Optional[bool] = ...) -> None: ...

class StreamFacts(_message.Message):
    __slots__ = ("kind", "label", "role", "tool", "group", "prompt_digest", "usage", "alias")
    KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    PROMPT_DIGEST_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    kind: StreamKind
    label: str
    role: str
    tool: str
    group: str
    prompt_digest: str
    usage: _containers.RepeatedCompositeFieldContainer[ReportedUsage]
    alias: str
    def __init__(self, kind: _Optional[_Union[StreamKind, str]] = ..., label: _Optional[str] = ..., role: _Optional[str] = ..., tool: _Optional[str] = ..., group: _Optional[str] = ..., prompt_digest: _Optional[str] = ..., usage: _Optional[_Iterable[_Union[ReportedUsage, _Mapping]]] = ..., alias: _Optional[str] = ...) -> None: ...

class ReportedUsage(_message.Message):
    __slots__ = ("model", "usage", "time", "calls")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    model: str
    usage: Usage
    time: _timestamp_pb2.Timestamp
    calls: int
    def __init__(self, model: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., calls: _Optional[int] = ...) -> None: ...
