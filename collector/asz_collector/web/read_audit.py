"""Records the reading of other people's sessions, for every route alike, before the answer is sent."""

from collections import Counter

from asz_collector.access import audit
from asz_collector.web.routing import Call, Route

# A page asks for its parts many times, so one reader's view of one session is recorded only once in this time.
_SESSION_REPEAT_MS = 600_000
_SEARCH_REPEAT_MS = 10_000
# An export of more of an owner's sessions than this is one event, so that a nightly export does not flood the log.
_MAX_EXPORTS_LISTED = 100


def record_reading(route: Route, call: Call) -> None:
    """Records an event, which the owner can see, for each session that the request opened or whose text it read."""
    caller = call.caller
    if not caller.name or route.audit is None:
        return
    action = "read" if route.audit == "search" and not str(call.arguments.get("q", "")).strip() else route.audit
    opened = sorted((owner, session_id) for owner, session_id in call.opened if owner != caller.owner)
    counts = Counter(owner for owner, _ in opened)
    events = {}
    for owner, session_id in opened:
        if action != "export":
            events[audit.Event(action, owner, session_id)] = _SESSION_REPEAT_MS
        elif counts[owner] <= _MAX_EXPORTS_LISTED:
            events[audit.Event(action, owner, session_id)] = 0
        else:
            events[audit.Event(action, owner, detail=f"{counts[owner]} sessions")] = 0
    if action != "read" and not events and _reaches_others(call):
        events[audit.Event(action)] = _SEARCH_REPEAT_MS if action == "search" else 0
    if events:
        audit.record_unless_recent(call.services.store, caller.name, events)


def _reaches_others(call: Call) -> bool:
    """Says whether the request may cover sessions of others that it does not name."""
    visibility, own, arguments = call.caller.visibility, call.caller.owner, call.arguments
    is_narrowed = "id" in call.request.match_info or arguments.get("session") or arguments.get("owner") == own
    return (visibility.owners != frozenset({own}) or bool(visibility.shared)) and not is_narrowed
