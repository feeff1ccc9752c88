"""What the rows of `sessions` and `session_model_usage` say."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from asz_assembler.records import Kinship, Location, Origin, ReportedUsage, SessionFacts, Usage
from asz_collector.dialects.hermes.rows import Row, milliseconds
from asz_collector.dialects.kit.decoding import count, label
from asz_collector.dialects.kit.loose import Object, as_object, as_text, embedded_json

BRANCH_MARKER = "_branched_from"
_MARKERS = {
    BRANCH_MARKER: Kinship.FORKED_FROM,
    "_delegate_from": Kinship.FORKED_FROM,
    "_reset_from": Kinship.CLEARED_FROM,
}
_HANDOVERS = ("compression", "cli_close")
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
        cwd=_path(columns.get("cwd")),
        repository=_path(columns.get("git_repo_root")),
        branch=label(columns.get("git_branch")),
        started=milliseconds(columns.get("started_at")),
        ended=milliseconds(columns.get("ended_at")),
        end_reason=end_reason,
        handed_over=end_reason in _HANDOVERS,
        channel=label(as_text(columns.get("source")).strip().lower()),
        archived=bool(columns["archived"]) if "archived" in columns else None,
        origin=_origin(columns),
        lineage_unsupported=any(column not in columns for column in _LINEAGE_COLUMNS),
    )


def report_in(row: Row) -> Report:
    columns = row.columns
    usage = Usage(
        input=count(columns.get("input_tokens")),
        output=count(columns.get("output_tokens")),
        cache_read=count(columns.get("cache_read_tokens")),
        cache_write=count(columns.get("cache_write_tokens")),
        reasoning=count(columns.get("reasoning_tokens")),
    )
    time = milliseconds(columns.get("last_seen") or columns.get("started_at"))
    reported = ReportedUsage(label(columns.get("model")), usage, time, count(columns.get("api_call_count")))
    return Report(row.location, reported, bool(columns.get("task")))


def reported_usage(session: Report | None, by_model: Iterable[Report]) -> tuple[ReportedUsage, ...]:
    """The rows by model, and whatever the session counts beyond them. Counters that never moved report nothing."""
    reports = list(by_model)
    usages = [report.reported for report in reports]
    if session:
        usages.append(_beyond(session.reported, [report.reported for report in reports if not report.auxiliary]))
    return tuple(reported for reported in usages if any(astuple(reported.usage)))


def only_model(session: Report | None, by_model: Iterable[Report]) -> str | None:
    """A message does not name its model, so it is known only where the session had no other."""
    models = {report.reported.model for report in (session, *by_model) if report and not report.auxiliary}
    return models.pop() if len(models) == 1 else None


def _beyond(whole: ReportedUsage, parts: list[ReportedUsage]) -> ReportedUsage:
    columns = zip(astuple(whole.usage), *(astuple(part.usage) for part in parts), strict=True)
    usage = Usage(*(_less(total, shares) for total, *shares in columns))
    return ReportedUsage(whole.model, usage, whole.time, _less(whole.calls, [part.calls for part in parts]))


def _less(total: int | None, shares: list[int | None]) -> int | None:
    return None if total is None else max(0, total - sum(share or 0 for share in shares))


def _origin(columns: Object) -> Origin | None:
    """A successor inherits `model_config`, so a marker counts only if it names the direct parent."""
    if not (parent := label(columns.get("parent_session_id"))):
        return None
    config = as_object(embedded_json(columns.get("model_config")))
    for marker, kinship in _MARKERS.items():
        if label(config.get(marker)) == parent:
            return Origin(kinship, f"{marker} in model_config", parent)
    if as_text(columns.get("session_source")).strip().lower() == "fork":
        return Origin(Kinship.FORKED_FROM, "session_source is fork", parent)
    return Origin(Kinship.CONTINUES, "parent_session_id", parent, needs_handover=True)


def _path(value: object) -> str | None:
    return as_text(value).replace("\x00", "") or None
