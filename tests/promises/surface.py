"""What a checkout offers to Python programs. Run in one, it prints that as JSON."""

import ast
import inspect
import json
import re
import sys
import tomllib
from pathlib import Path

_IMPORT = re.compile(r"^\s*from (asz_[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# One test reached into this module to make a constant smaller. It was never offered.
_INTERNAL = {("asz_collector.pipeline", "judging")}


def imported_in(text):
    for module, names in _IMPORT.findall(text):
        yield from ((module, name.split()[0]) for name in names.strip("()").split(",") if name.strip())


def offered(tree):
    """Its commands and errors, and the names that its docs, `__all__` lists, tests, samples and benchmarks use."""
    scripts = tomllib.loads((tree / "pyproject.toml").read_text())["project"]["scripts"]
    yield from (tuple(it.split(":")) for it in scripts.values())
    yield from (("asz_collector.errors", it) for it in members(load("asz_collector", "errors")))
    for folder in ("docs", "examples", "tests", "samples", "benchmarks"):
        for path in (tree / folder).rglob("*"):
            if path.suffix in (".py", ".md"):
                yield from imported_in(path.read_text())
    for path in tree.glob("*/asz_*/**/*.py"):
        if listed := re.search(r"^__all__ = (\[[^]]*\])", path.read_text(), re.MULTILINE):
            module = ".".join(path.relative_to(tree).with_suffix("").parts[1:]).removesuffix(".__init__")
            yield from ((module, name) for name in ast.literal_eval(listed[1]))


def load(module, name):
    return getattr(__import__(module, fromlist=[name]), name)


def parameters(value):
    """For each, its name, whether it can be given by position and by name, and whether it must be given."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [it for it in found if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
    return [
        [it.name, it.kind != it.KEYWORD_ONLY, it.kind != it.POSITIONAL_ONLY, it.default is it.empty] for it in named
    ]


def members(value):
    """The functions and classes that a module defines, or the attributes that asz gave a class."""
    if inspect.ismodule(value):
        names = [name for name, it in vars(value).items() if getattr(it, "__module__", None) == value.__name__]
    else:
        bases = value.__mro__ if inspect.isclass(value) else ()
        names = [name for base in bases if base.__module__.startswith("asz_") for name in vars(base)]
    return sorted({name for name in names if not name.startswith("_")})


def describe(value):
    return {"parameters": parameters(value), "members": {it: parameters(getattr(value, it)) for it in members(value)}}


if __name__ == "__main__":
    json.dump([[*it, describe(load(*it))] for it in sorted(set(offered(Path.cwd())) - _INTERNAL)], sys.stdout)
