"""Revision 0002 of the derived tables. Every session is then of version 0, and so behind."""

import ast
import json
import re

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, false, text

from asz_collector.store.migrations.second.tables import Name

_FIRST_CHECKS = (
    *("repeated_failure", "error_run", "undone_edit", "never_returned"),
    *("no_reply", "repeated_compaction", "cache_collapse", "over_budget"),
)
_PRICED = ("input", "output", "cache_read", "cache_write", "cache_write_1h")


def upgrade() -> None:
    op.add_column("pending", Column("needs", BigInteger, nullable=False, server_default="0"))
    op.add_column("pending", Column("upgrade", Boolean, nullable=False, server_default=false()))
    op.add_column("sessions", Column("first_quarter", BigInteger))
    op.add_column("sessions", Column("last_quarter", BigInteger))
    op.add_column("sessions", Column("version", BigInteger, nullable=False, server_default="0"))
    op.add_column("sessions", Column("derived_by", Name, nullable=False, server_default=""))
    failed = text("error IS NOT NULL")
    op.create_index("sessions_failed", "sessions", ["owner"], sqlite_where=failed, postgresql_where=failed)
    own = "FROM rollups WHERE rollups.owner = sessions.owner AND rollups.session = sessions.session"
    op.execute(
        f"UPDATE sessions SET first_quarter = (SELECT min(quarter) {own}), last_quarter = (SELECT max(quarter) {own})"
    )
    connection = op.get_bind()
    if fingerprint := connection.scalar(text("SELECT value FROM meta WHERE name = 'rules'")):
        connection.execute(text("INSERT INTO meta VALUES ('applied_rules', :rules)"), {"rules": _rules(fingerprint)})
    op.execute("DELETE FROM meta WHERE name IN ('rules', 'derivation')")


def _rules(fingerprint: str) -> str:
    """The first release kept them as Python prints them: pacing, the price list's version, prices and thresholds."""
    parts = re.fullmatch(r"(\(.*?\)) (\S+) (\[.*\]) (\{.*\})", fingerprint, re.DOTALL)
    assert parts is not None
    prices = {}
    for pair in ast.parse(parts[3], mode="eval").body.elts:  # type: ignore[attr-defined]
        model, rates = pair.elts
        prices[model.value] = dict(
            zip(_PRICED, (it.value.keywords[0].value.value for it in rates.keywords), strict=True)
        )
    checks = dict.fromkeys(_FIRST_CHECKS, False) | ast.literal_eval(parts[4].replace(": inf", ": 1e308"))
    return json.dumps(
        {"pacing": ast.literal_eval(parts[1]), "prices": prices, "checks": checks, "price_list": parts[2]}
    )
