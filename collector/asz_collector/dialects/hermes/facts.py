"""What the rows of `sessions` and `session_model_usage` say."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple, replace

from asz_assembler.records import Kinship, Location, Origin, ReportedUsage, SessionFacts, Usage
from asz_collector.dialects.kit.decoding import count, epoch_ms, label, path_of
from asz_collector.dialects.kit.loose import Object, as_object, as_text, embedded_json
from asz_collector.dialects.kit.rows import Row
from asz_collector.dialects.kit.usage import served_by, subtract, usage_of

BRANCH_MARKER = "_branched_from"
_MARKERS = {
    BRANCH_MARKER: Kinship.FORKED_FROM,
    "_delegate_from": Kinship.FORKED_FROM,
    "_reset_from": Kinship.CLEARED_FROM,
}
_HANDOVERS = ("compression", "cli_close")
_COUNTERS = ("input", "output", "cache_read", "cache_write", "reasoning")
_LINEAGE_COLUMNS = ("parent_session_id", "end_reason")


class Report(Struct, frozen=True):
    """The counters of one row."""

    location: Location
    reported: ReportedUsage
    auxiliary: bool = False  # For a side task such as a title, which the session's own counters leave out.


def session_facts(columns: Object) -> SessionFacts:
    end_reason = label(columns.get("end_reason"))
    return SessionFacts(
        title=label(columns.get("title")),
        cwd=path_of(columns.get("cwd")),
        repository=path_of(columns.get("git_repo_root")),
        branch=label(columns.get("git_branch")),
        started=epoch_ms(columns.get("started_at"), 1000),
        ended=epoch_ms(columns.get("ended_at"), 1000),
        end_reason=end_reason,
        handed_over=end_reason in _HANDOVERS,
        channel=label(as_text(columns.get("source")).strip().lower()),
        archived=bool(columns["archived"]) if "archived" in columns else None,
        origin=_origin(columns),
        lineage_unsupported=any(column not in columns for column in _LINEAGE_COLUMNS),
    )


def report_in(row: Row) -> Report:
    columns = row.columns
    counted = usage_of(*(columns.get(f"{name}_tokens") for name in _COUNTERS))
    usage = served_by(counted, columns.get("billing_provider")) or Usage()
    time = epoch_ms(columns.get("last_seen") or columns.get("started_at"), 1000)
    reported = ReportedUsage(label(columns.get("model")), usage, time, count(columns.get("api_call_count")))
    return Report(row.location, reported, bool(columns.get("task")))


def reported_usage(session: Report | None, by_model: Iterable[Report]) -> tuple[ReportedUsage, ...]:
    """Returns the usage by model, plus whatever the session counts beyond that.

    Counters that never moved report nothing.
    """
    reports = list(by_model)
    usages = [report.reported for report in reports]
    if session:
        usages.append(subtract(session.reported, [report.reported for report in reports if not report.auxiliary]))
    return tuple(reported for reported in usages if any(astuple(replace(reported.usage, local=None))))


def only_model(session: Report | None, by_model: Iterable[Report]) -> str | None:
    """Returns the session's model if it had only one. A message does not name its model, so otherwise it is unknown."""
    models = {report.reported.model for report in (session, *by_model) if report and not report.auxiliary}
    return models.pop() if len(models) == 1 else None


def _origin(columns: Object) -> Origin | None:
    """Returns the origin.

    A successor inherits `model_config`, so a marker counts only if it names the direct parent.
    """
    if not (parent := label(columns.get("parent_session_id"))):
        return None
    config = as_object(embedded_json(columns.get("model_config")))
    for marker, kinship in _MARKERS.items():
        if label(config.get(marker)) == parent:
            return Origin(kinship, f"{marker} in model_config", parent)
    if as_text(columns.get("session_source")).strip().lower() == "fork":
        return Origin(Kinship.FORKED_FROM, "session_source is fork", parent)
    return Origin(Kinship.CONTINUES, "parent_session_id", parent, needs_handover=True)
