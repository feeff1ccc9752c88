"""The third schema. It changes tables only: what is derived is brought up to date later, in the background."""

import importlib
import pkgutil

from asz_collector.store.migrations import third

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for module in pkgutil.iter_modules(third.__path__):
        importlib.import_module(f"{third.__name__}.{module.name}").upgrade()
