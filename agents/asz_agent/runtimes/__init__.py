"""One module a runtime, with a `RUNTIME`. Adding the module is all that it takes."""

import functools
import importlib
import pkgutil

from asz_agent.runtimes.base import Runtime


@functools.cache
def all_runtimes() -> dict[str, Runtime]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.RUNTIME.name: module.RUNTIME for module in modules if hasattr(module, "RUNTIME")}
