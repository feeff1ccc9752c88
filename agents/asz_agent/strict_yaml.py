"""Parses a settings file as YAML. It refuses what is ambiguous, and gives hints for common mistakes."""

from typing import Any

import yaml
from yaml.constructor import ConstructorError

_QUOTE = "a value that begins with * or another sign needs single quotes, as in ['*/secret']"
_HINTS = {
    "while scanning an alias": _QUOTE,
    "while scanning a double-quoted scalar": "in single quotes, a backslash stays as it is",
    "while parsing a flow sequence": "put each item in single quotes",
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if node.flow_style and key.value.isdecimal() and value.value == "":
                raise ConstructorError(None, None, "a comma ends a number; write 0.5, not 0,5", key.start_mark)
            if key.value in lines:
                problem = f"`{key.value}` is also given in line {lines[key.value]}; merge the two entries"
                raise ConstructorError(None, None, problem, key.start_mark)
            lines[key.value] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)


# No setting is a date, but a host may be named like one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse(text: bytes | str) -> Any:
    """Raises ValueError, whose message is meant to follow the name of the file."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = _QUOTE if "undefined alias" in str(error.problem) else _HINTS.get(error.context or "")
        if "'\\t'" in str(error.problem):
            hint = "indent with spaces, not tabs"
        elif not hint and b"\xc2\xa0" in (text.encode(errors="replace") if isinstance(text, str) else text):
            hint = "it holds a no-break space, as text from a web page can; type a plain one"
        raise ValueError(f"{line}: not valid YAML: {error.problem}{f'; {hint}' if hint else ''}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError(": not valid YAML; save it as UTF-8 text") from None
    except ValueError:
        raise ValueError(": not valid YAML: a value looks like a number but is not one; put it in quotes") from None
