"""Prints tokens, people and the audit log in a terminal."""

from asz_collector.features.team.types import AuditEvents, People, TokenList
from asz_collector.rendering import terminal


def print_tokens(found: TokenList) -> None:
    rows = (
        (
            it["name"],
            f"{it['scope']}, no text" if it["content"] == "none" else it["scope"],
            f"{it['owner']} (team {it['team']})" if it["team"] else it["owner"],
            it["sees"],
            *map(terminal.local_time, (it["created_at"], it["revoked_at"], it["expires_at"], it["last_used_at"])),
        )
        for it in found["tokens"]
    )
    terminal.print_table(("NAME", "SCOPE", "OWNER", "SEES", "CREATED", "REVOKED", "EXPIRES", "LAST USED"), rows)


def print_people(found: People) -> None:
    rows = (
        (
            it["owner"],
            it["state"],
            it["role"],
            ", ".join(f"{team} (lead)" if team in it["leads"] else team for team in it["teams"]),
            it["identity"],
            it["claimed"],
            terminal.local_time(it["last_signin"]),
        )
        for it in found["people"]
    )
    terminal.print_table(("OWNER", "STATE", "ROLE", "TEAMS", "IDENTITY", "CLAIMED", "LAST SIGN-IN"), rows)


def print_events(found: AuditEvents) -> None:
    rows = (
        (terminal.local_time(it["time"]), it["actor"], it["action"], it["owner"], it["session_id"], it["detail"])
        for it in found["events"]
    )
    terminal.print_table(("TIME", "ACTOR", "ACTION", "OWNER", "SESSION", "DETAIL"), rows)
