"""Records the reading of other people's sessions, for every route alike, before the answer is sent."""

from asz_collector.access import audit
from asz_collector.core.keys import NO_OWNER
from asz_collector.web.routing import Call, Route

# A page asks for its parts many times, so the same reading is recorded once in this long.
_REPEAT_MS = {"read": 600_000, "search": 10_000}


def is_due(call: Call) -> bool:
    return bool(call.caller.name and call.opened)


def record_reading(route: Route, call: Call) -> None:
    caller = call.caller
    if not caller.name or route.method != "GET":
        return
    is_export = "export" in route.path
    action = "export" if is_export else "read"
    events: list[audit.Event] = [
        (action, owner, session) for owner, session in sorted(call.opened) if owner != caller.owner
    ]
    if _reaches_others(call):
        if is_export:
            events.append(("export", NO_OWNER, None))
        elif call.request.query.get("q", "").strip():
            events.append(("search", NO_OWNER, None))
    for event in events:
        audit.record_unless_recent(call.services.store, caller.name, event, _REPEAT_MS.get(event[0], 0))


def _reaches_others(call: Call) -> bool:
    """Whether the request may cover sessions of others that it does not name."""
    sight, own, query = call.caller.sight, call.caller.owner, call.request.query
    is_narrowed = "id" in call.path or query.get("session") or query.getall("owner", []) == [own]
    return (sight.owners != frozenset({own}) or bool(sight.shared)) and not is_narrowed
