"""The fields that give structure to the lines which a collector makes of an imported ATIF trajectory."""

from asz_agent.privacy.fields import ANY_KEY, COUNT, COUNTS, NAME, STRUCTURE, TEXT, fields, text
from asz_agent.runtimes.claude_fields import DROPPED_CALL

_TERMS = fields("speed tier region", **{ANY_KEY: COUNTS})
_METRICS = fields(extra=fields(asz=_TERMS, **{ANY_KEY: COUNT}), **{ANY_KEY: COUNT})
# What an export by asz adds to a trajectory, a step or a result.
_OWN = fields(
    "kind model ending refused_by duration_ms unanswered usage_is_reported auxiliary",
    project=NAME,
    reported_usage=fields("model timestamp calls", metrics=_METRICS),
)
_EXTRA = fields("is_error tool_result_is_error", context_management=fields("type"), asz=_OWN)

ATIF_FIELDS = fields(
    "stream started_s",
    children=fields(**{ANY_KEY: STRUCTURE}),
    trajectory=fields(
        "session_id", agent=fields("version model_name", name=NAME, extra=fields("continuation_index")), extra=_EXTRA
    ),
    step=fields(
        "step_id source timestamp model_name llm_call_count is_copied_context",
        message=TEXT,
        reasoning_content=TEXT,
        metrics=_METRICS,
        tool_calls=fields("tool_call_id function_name", arguments=TEXT),
        observation=fields(results=fields("source_call_id", content=text(DROPPED_CALL), extra=_EXTRA)),
        extra=_EXTRA,
    ),
)
