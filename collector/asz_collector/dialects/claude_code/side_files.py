"""Reads the small files beside a transcript: workflow journals, sidecars and the title."""

from asz_assembler.records import MAIN, Kind, Record, Ref, SessionFacts, StreamFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.claude_code import sources
from asz_collector.dialects.claude_code.draft import RAW, drafts_of
from asz_collector.dialects.claude_code.facts import TitleRank
from asz_collector.dialects.claude_code.markup import title_of
from asz_collector.dialects.kit.decoding import label, loads, path_of


def journal_records(source: Source, unit: Unit) -> list[Record]:
    records: list[Record] = []
    for draft in drafts_of(unit, MAIN):
        line, record, child = draft.line, draft.record, label(draft.line.agent_id)
        if line.type == "launched":
            continue
        if line.type == "started" and child:
            record.kind, record.stream = Kind.FACTS, child
            record.stream_facts = StreamFacts(label=title_of(line.label), group=label(sources.last_name(source)))
        elif line.type == "result" and child:
            draft.become(Kind.AGENT_OUTPUT).stream = child
        elif record.kind is not Kind.UNREADABLE:
            draft.become(Kind.UNKNOWN, RAW, label(line.type))
        records.append(record)
    return records


def document_record(source: Source, unit: Unit) -> Record:
    at = unit.location
    if source.kind not in (sources.SIDECAR, sources.TITLE, sources.NOTE):
        return Record(Kind.UNKNOWN, at, content=Ref(at, RAW), name=label(source.kind))
    try:
        fields = loads(unit.data)
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        return Record(Kind.UNREADABLE, at, content=Ref(at, RAW), name=source.kind)
    if source.kind == sources.TITLE:
        title = title_of(fields.get("customTitle"))
        return Record(Kind.FACTS, at, session_facts=SessionFacts(title, TitleRank.CUSTOM.value))
    if source.kind == sources.NOTE:
        # The index lags behind the transcript, whose own custom title comes first.
        rank = TitleRank.AGENT_NAME if "title" in fields else TitleRank.SUMMARY
        title = title_of(fields.get("title") or fields.get("summary"))
        repository = path_of(fields.get("repository"))
        return Record(Kind.FACTS, at, session_facts=SessionFacts(title, rank.value, repository=repository))
    facts = StreamFacts(
        label=title_of(fields.get("description")),
        role=label(fields.get("agentType")),
        tool=label(fields.get("toolUseId")),
        alias=label(fields.get("name") or fields.get("agentType")),  # A teammate's type is its name.
    )
    return Record(Kind.FACTS, at, stream=sources.stream_of(source), stream_facts=facts)
