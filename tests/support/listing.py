"""Reads every page of a server's session list."""


def steps_by_session(server):
    found, position = {}, {}
    while True:
        page = server.get("/api/sessions", limit=1000, **position)
        found |= {row["id"]: row["steps"] for row in page["sessions"]}
        if not page["next"]:
            return found
        position = {"cursor": page["next"]}
