"""One module or package a runtime, named after it, with a `DIALECT`."""

import functools
import importlib
import pkgutil

from asz_collector.dialects.base import Dialect


@functools.lru_cache(maxsize=256)
def dialect_for(runtime: str) -> Dialect:
    """A runtime with no dialect of its own is taken to write Records."""
    names = {module.name.replace("_", "-"): module.name for module in pkgutil.iter_modules(__path__)}
    module = importlib.import_module(f"{__name__}.{names.get(runtime, 'session_data')}")
    dialect: Dialect | None = getattr(module, "DIALECT", None)
    return dialect or dialect_for("session-data")
