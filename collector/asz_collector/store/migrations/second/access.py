"""Revision 0002 of tokens and agents."""


def upgrade() -> None:
    pass
