"""One package for each thing that users do. asz finds a feature's parts by the names of its modules.

`questions.py` declares its questions, `pages.py` its pages, and `templates/` holds their templates.
"""

import importlib
import importlib.util
import pkgutil
from types import ModuleType
from typing import Any

from asz_collector.queries.declarations import QUESTIONS, Question


def modules_named(name: str) -> list[ModuleType]:
    """Imports the module of that name from each feature that has one."""
    names = (f"{__name__}.{it.name}.{name}" for it in pkgutil.iter_modules(__path__) if it.ispkg)
    return [importlib.import_module(it) for it in names if importlib.util.find_spec(it)]


def all_questions() -> list[Question[Any]]:
    modules_named("questions")
    return QUESTIONS
