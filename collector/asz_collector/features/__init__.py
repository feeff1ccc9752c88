"""One package for each thing that users do. asz finds a feature's parts by the names of its modules.

`questions.py` declares its questions, `pages.py` its pages, and `templates/` holds their templates.
"""

import importlib
import importlib.util
import pkgutil
from types import ModuleType
from typing import Any

from asz_collector.queries.declarations import QUESTIONS, Question


def module_names(name: str) -> list[str]:
    """The full name of the module `name` in each feature that has one."""
    names = (f"{__name__}.{it.name}.{name}" for it in pkgutil.iter_modules(__path__) if it.ispkg)
    return list(filter(importlib.util.find_spec, names))


def modules_named(name: str) -> list[ModuleType]:
    return list(map(importlib.import_module, module_names(name)))


def all_questions() -> list[Question[Any]]:
    modules_named("questions")
    return QUESTIONS
