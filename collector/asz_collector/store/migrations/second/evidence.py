"""Revision 0002 of sources, blocks, tombstones and what is owed of erasure."""


def upgrade() -> None:
    pass
