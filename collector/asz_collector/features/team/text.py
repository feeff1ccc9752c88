"""How answers on tokens, people, machines, shares and the audit log read in a terminal."""

from asz_collector.queries.types import Json
from asz_collector.rendering import terminal


def print_tokens(found: Json) -> None:
    rows = (
        (
            it["name"],
            it["scope"],
            it["owner"],
            it["sees"],
            *map(terminal.local_time, (it["created_at"], it["revoked_at"], it["expires_at"], it["last_used_at"])),
        )
        for it in found["tokens"]
    )
    terminal.print_table(("NAME", "SCOPE", "OWNER", "SEES", "CREATED", "REVOKED", "EXPIRES", "LAST USED"), rows)


def print_people(found: Json) -> None:
    rows = (
        (
            *(it[key] for key in ("owner", "state", "role")),
            ", ".join(f"{team} (lead)" if team in it["leads"] else team for team in it["teams"]),
            *(it[key] for key in ("identity", "claimed")),
            terminal.local_time(it["last_signin"]),
        )
        for it in found["people"]
    )
    terminal.print_table(("OWNER", "STATE", "ROLE", "TEAMS", "IDENTITY", "CLAIMED", "LAST SIGN-IN"), rows)


def print_events(found: Json) -> None:
    keys = ("actor", "action", "owner", "session_id", "detail")
    rows = ((terminal.local_time(it["time"]), *(it[key] for key in keys)) for it in found["events"])
    terminal.print_table(("TIME", "ACTOR", "ACTION", "OWNER", "SESSION", "DETAIL"), rows)
