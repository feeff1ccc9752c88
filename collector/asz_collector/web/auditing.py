"""Records the reading of other people's sessions, for every route alike, before the answer is sent."""

from asz_collector.access import audit
from asz_collector.core.keys import NO_OWNER
from asz_collector.web.routing import Call, Route

# A page asks for its parts many times, so the same reading is recorded once in this long.
_REPEAT_MS = {"read": 600_000, "search": 10_000}


def record_reading(route: Route, call: Call) -> None:
    caller = call.caller
    if not caller.name or route.audit is None:
        return
    action = "export" if route.audit == "export" else "read"
    events: list[audit.Event] = [
        (action, owner, session) for owner, session in sorted(call.opened) if owner != caller.owner
    ]
    is_search = route.audit == "search" and str(call.arguments.get("q", "")).strip()
    if (route.audit == "export" or is_search) and _reaches_others(call):
        events.append((route.audit, NO_OWNER, None))
    for event in events:
        audit.record_unless_recent(call.services.store, caller.name, event, _REPEAT_MS.get(event[0], 0))


def _reaches_others(call: Call) -> bool:
    """Whether the request may cover sessions of others that it does not name."""
    sight, own, arguments = call.caller.sight, call.caller.owner, call.arguments
    is_narrowed = "id" in call.request.match_info or arguments.get("session") or arguments.get("owner") == own
    return (sight.owners != frozenset({own}) or bool(sight.shared)) and not is_narrowed
