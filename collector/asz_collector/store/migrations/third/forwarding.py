"""Revision 0003 of forwarding."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, LargeBinary, Text

from asz_collector.store.migrations.second.tables import SESSION, Name, create


def upgrade() -> None:
    destination = {"label": Name, "configured": Boolean, "holder": BigInteger, "leased_until": BigInteger}
    backlog = {"waiting_sessions": BigInteger, "waiting_since": [BigInteger]}
    sending = {"sent": BigInteger, "refused": BigInteger, "last_sent": [BigInteger]}
    failure = {"error": [Text], "error_time": [BigInteger], "paused": Boolean}
    create("destinations", {"id": BigInteger}, destination | backlog | sending | failure, with_rowid=True)
    span = {"owner": Name, "destination": BigInteger, "id": BigInteger}
    create("forwarded", span, {"session": BigInteger, "state": [LargeBinary]})
    op.create_index("forwarded_by_session", "forwarded", ["owner", "session"])
    check = {"revision": BigInteger, "filters": BigInteger, "time": BigInteger, "due": [BigInteger]}
    create("forward_checks", SESSION | {"destination": BigInteger}, check)
    op.create_index("forward_checks_by_due", "forward_checks", ["due"])
    create("work_metrics", {"name": Name, "labels": Name}, {"body": LargeBinary}, with_rowid=True)
