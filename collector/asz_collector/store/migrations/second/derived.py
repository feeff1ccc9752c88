"""Revision 0002 of the tables that are derived from evidence."""


def upgrade() -> None:
    pass
