"""Reads settings for both programs: an option, then an ASZ_* variable, then the YAML file, then the default."""

import difflib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect
import platformdirs

SettingsT = TypeVar("SettingsT", bound=msgspec.Struct)

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
# The last is what Notepad makes of the first.
_FILE_NAMES = ("asz.yaml", "asz.yml", "asz.yaml.txt")
_HINTS = (
    (r"Expected `array`, got `str`", "write a list: [first, second]"),
    (r"Expected `str( \| null)?`, got `(int|float|bool)`", "put it in quotes"),
    (r"Expected `str`, got `(object|array|null)`", "put each item in single quotes"),
    (r"Expected `float[^`]*`, got `str`", "write a plain number, with a point: 0.5"),
)


class SettingsError(Exception):
    """Its message names the file or variable, the key, and what would be right."""


class Duration(float):
    """Seconds, written with a unit: 250ms, 30s, 10m, 24h, 90d or 2w."""

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", str(text).strip().lower())
        if not match or match[2] not in _SECONDS or not float(match[1]):
            raise ValueError(f"expected a duration above zero such as 30s, 10m, 24h or 90d, got {text!r}")
        return cls(float(match[1]) * _SECONDS[match[2]])


def load(
    cls: type[SettingsT], config: Path | None, options: Mapping[str, Any], ignored: Collection[str] = ()
) -> SettingsT:
    """`options` that are None were not given. `ignored` are the keys in the file that another program reads."""
    types = {field.name: field.type for field in msgspec.structs.fields(cls)}
    path = config or default_file()
    given = given_values(cls, path, options, ignored)
    values = {key: _convert(where, value, types[key]) for key, (where, value) in given.items() if value is not None}
    try:
        settings = cls(**values)
        if check := getattr(settings, "check", None):
            check()
    except ValueError as error:
        raise SettingsError(f"{path or 'settings'}: {error}") from None
    except SettingsError as error:
        key, _, problem = str(error).partition(":")
        raise SettingsError(f"{given[key][0] if key in given else key}:{problem}") from None
    return settings


def given_values(
    cls: type[SettingsT], path: Path | None, options: Mapping[str, Any], ignored: Collection[str]
) -> dict[str, tuple[str, Any]]:
    """For each setting that was given: where, and its value as it was written."""
    types = {field.name: field.type for field in msgspec.structs.fields(cls)}
    given: dict[str, tuple[str, Any]] = {}
    for key, value in (_read(path) if path else {}).items():
        if key in types:
            given[key] = (f"{path}: {key}", value)
        elif key not in ignored:
            known = sorted({*types, *ignored})
            close = difflib.get_close_matches(str(key).lower(), known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise SettingsError(f"{path}: unknown key {key!r}; {hint}")
    for key, wanted in types.items():
        variable = f"ASZ_{key.upper()}"
        if text := os.environ.get(variable):
            given[key] = (variable, _from_text(variable, text, wanted))
        if options.get(key) is not None:
            given[key] = (f"--{key.replace('_', '-')}", options[key])
    return given


def config_folder() -> Path:
    return platformdirs.user_config_path("asz", appauthor=False)


def default_file() -> Path | None:
    return file_in(Path()) or file_in(config_folder())


def file_in(folder: Path) -> Path | None:
    found = [path for name in _FILE_NAMES if (path := folder / name).is_file()]
    if len(found) > 1:
        raise SettingsError(f"{found[0]} and {found[1]} are both there, and only one can be read; make them one")
    return found[0] if found else None


def _read(path: Path) -> dict[Any, Any]:
    try:
        values = _parse_yaml(str(path), path.read_bytes())
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    if not isinstance(values, dict | None):
        raise SettingsError(f"{path}: expected lines of the form `key: value`")
    return values or {}


def _parse_yaml(where: str, text: bytes | str) -> Any:
    from asz_agent.strict_yaml import parse

    try:
        return parse(text)
    except ValueError as error:
        raise SettingsError(f"{where}{error}") from None


def _from_text(variable: str, text: str, wanted: Any) -> Any:
    structured = isinstance(
        msgspec.inspect.type_info(wanted),
        msgspec.inspect.CollectionType | msgspec.inspect.DictType | msgspec.inspect.StructType,
    )
    return _parse_yaml(variable, text) if structured else text


def _convert(where: str, value: Any, wanted: Any) -> Any:
    try:
        return msgspec.convert(value, wanted, strict=False, dec_hook=_parse_custom)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$", "`")
        hint = next((f"; {hint}" for sign, hint in _HINTS if re.match(sign, problem)), "")
        raise SettingsError(f"{where}: {problem}{hint}") from None


def _parse_custom(wanted: Any, value: Any) -> Any:
    return Path(value).expanduser() if wanted is Path else wanted.parse(value)
