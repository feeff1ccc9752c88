"""The Python names that the manual of 0.2.0 showed. Run in a checkout, it prints their signatures as JSON."""

import inspect
import json
import sys

NAMES = {
    "asz_agent": "__version__ config watcher",
    "asz_agent.backlog": "Backlog Due",
    "asz_agent.cli": "main",
    "asz_agent.loop": "Loop",
    "asz_agent.runtimes.base": "FileSource Runtime Skipped first_objects",
    "asz_agent.sink": "Unavailable",
    "asz_agent.state": "open_state",
    "asz_assembler.assembly": "Assembly",
    "asz_assembler.records": "MAIN Category Kind Kinship Part PartKind SessionFacts Usage",
    "asz_assembler.structure": "Structure",
    "asz_collector": "__version__",
    "asz_collector.access": "tokens",
    "asz_collector.cli": "main",
    "asz_collector.dialects": "dialect_for",
    "asz_collector.dialects.base": "Content Edit Image SessionName Source Todo",
    "asz_collector.dialects.claude_code": "DIALECT",
    "asz_collector.dialects.kit.decoding": "label path_of time_ms",
    "asz_collector.dialects.kit.lines": "line_at lines_of unread",
    "asz_collector.dialects.kit.loose": "as_text",
    "asz_collector.dialects.kit.readers": "BySource filed_under",
    "asz_collector.dialects.kit.tools": "Toolbox",
    "asz_collector.dialects.kit.usage": "usage_of",
    "asz_collector.dialects.kit.writer": "Writer",
    "asz_collector.exports": "FILE_TYPES Format export stats_csv",
    "asz_collector.pipeline.local": "LocalSink collect_into",
    "asz_collector.pipeline.worker": "Pipeline",
    "asz_collector.queries.dashboard": "dashboard",
    "asz_collector.queries.findings": "FindingListing list_findings",
    "asz_collector.queries.lineage": "read_session_lineage_report",
    "asz_collector.queries.lookup": "find_session",
    "asz_collector.queries.parameters": "Filters Paging",
    "asz_collector.queries.stats": "stats",
    "asz_collector.queries.talks": "TalkListing list_talks",
    "asz_collector.queries.view": "viewing",
    "asz_collector.receivers.otlp": "SIGNALS",
    "asz_collector.store": "Store StoreError migrations open_store queue schema",
    "asz_collector.upkeep.verifying": "verify",
    "asz_collector.web.app": "ROUTES",
    "asz_proto.ingest_pb2": "AgentStatus Receipt ShipRequest",
    "asz_proto.ingest_pb2_grpc": "IngestStub",
    "asz_proto.session_data_pb2": "SessionData SourceKey",
}


def load(module, name):
    return getattr(__import__(module, fromlist=[name]), name)


def parameters(value):
    """For each, its name, whether it can be given by position and by name, and whether it must be given."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [it for it in found if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return [
        [it.name, it.kind != it.KEYWORD_ONLY, it.kind != it.POSITIONAL_ONLY, it.default is it.empty] for it in named
    ]


def members(value):
    """The functions and classes that a module defines, or the attributes that asz gave a class."""
    if inspect.ismodule(value):
        names = [name for name, it in vars(value).items() if getattr(it, "__module__", None) == value.__name__]
    else:
        bases = value.__mro__ if inspect.isclass(value) else ()
        names = [name for base in bases if base.__module__.startswith("asz_") for name in vars(base)]
    return sorted({name for name in names if not name.startswith("_")})


def describe(value):
    return {"parameters": parameters(value), "members": {it: parameters(getattr(value, it)) for it in members(value)}}


if __name__ == "__main__":
    named = [(module, name) for module, names in NAMES.items() for name in names.split()]
    json.dump([[*it, describe(load(*it))] for it in named], sys.stdout)
