"""Revision 0002 of the search index."""


def upgrade() -> None:
    pass
