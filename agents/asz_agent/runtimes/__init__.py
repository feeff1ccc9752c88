"""Each runtime has a module here that defines `RUNTIME`. Adding the module is all that it takes."""

import functools
import importlib
import pkgutil

from asz_agent.privacy.fields import Field
from asz_agent.runtimes.atif_fields import ATIF_FIELDS
from asz_agent.runtimes.base import Runtime
from asz_agent.runtimes.notes import NOTE, NOTE_FIELDS


@functools.cache
def all_runtimes() -> dict[str, Runtime]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.RUNTIME.name: module.RUNTIME for module in modules if hasattr(module, "RUNTIME")}


def fields_of(runtime: str, kind: str) -> Field | None:
    """Returns a source's structural fields, or None if it is only text.

    An unknown runtime is assumed to write Records.
    """
    if runtime == "atif":
        return ATIF_FIELDS
    known = all_runtimes().get(runtime) or all_runtimes()["session-data"]
    if kind in known.text_kinds:
        return None
    return NOTE_FIELDS if kind == NOTE else known.fields
