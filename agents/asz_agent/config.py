"""Reads settings for both programs: an option, then an ASZ_* variable, then the YAML files, then the default.

The files are the one that --config or ASZ_CONFIG names, the user's and the machine's. A file in the current folder is
not among them, because any cloned repository could then name a collector or turn masking off.
"""

import difflib
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import msgspec.inspect
import platformdirs

SettingsT = TypeVar("SettingsT", bound=msgspec.Struct)

# The lists in these settings are merged, so no file, variable or option can cancel another one's entries.
ADDED_UP = ("exclude", "no_content", "skip_runtimes", "enable_runtimes", "mask_patterns", "attr")

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
# Notepad saves asz.yaml as asz.yaml.txt.
_FILE_NAMES = ("asz.yaml", "asz.yml", "asz.yaml.txt")
_HINTS = (
    (r"Expected `array`, got `str`", "write a list: [first, second]"),
    (r"Expected `str( \| null)?`, got `(int|float|bool)`", "put it in quotes"),
    (r"Expected `str`, got `(object|array|null)`", "put each item in single quotes"),
    (r"Expected `float[^`]*`, got `str`", "write a plain number, with a point: 0.5"),
)


class SettingsError(Exception):
    """A setting is wrong. The message names the file or variable, the key, and what would be right."""


class Duration(float):
    """Seconds, written with a unit: 250ms, 30s, 10m, 24h, 90d or 2w."""

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", str(text).strip().lower())
        if not match or match[2] not in _SECONDS or not float(match[1]):
            raise ValueError(f"expected a duration above zero such as 30s, 10m, 24h or 90d, got {text!r}")
        return cls(float(match[1]) * _SECONDS[match[2]])


class Given(NamedTuple):
    """A value as it was written, and the file, variable or option that gave it."""

    origin: Path | str
    value: Any

    def where(self, key: str) -> str:
        return f"{self.origin}: {key}" if isinstance(self.origin, Path) else self.origin


def load(
    cls: type[SettingsT],
    config: Path | None,
    options: Mapping[str, Any],
    ignored: Collection[str] = (),
    check: Callable[[SettingsT], None] = lambda _: None,
) -> SettingsT:
    """Loads the settings. An option that is None was not given.

    `ignored` are the keys in the files that only the other program reads. `check` raises a SettingsError of the form
    "KEY: problem", and the error then names where that key was set.
    """
    given = given_values(cls, files(config), options, ignored)
    try:
        settings = cls(**merged(cls, given))
        check(settings)
    except ValueError as error:
        origins = dict.fromkeys(str(it.origin) for key in given if key in str(error) for it in given[key])
        raise SettingsError(f"{' or '.join(origins) or 'settings'}: {error}") from None
    except SettingsError as error:
        key, _, problem = str(error).partition(":")
        if key not in given:
            raise
        raise SettingsError(f"{' or '.join(it.where(key) for it in given[key])}:{problem}") from None
    return settings


def given_values(
    cls: type[SettingsT], paths: Sequence[Path], options: Mapping[str, Any], ignored: Collection[str] = ()
) -> dict[str, list[Given]]:
    """Returns the values in force for each setting that was given: one, or several if the setting adds up."""
    types = _field_types(cls)
    given: dict[str, list[Given]] = {}
    for key, origin, value in _all_values(types, paths, options, ignored):
        if value is not None and (key not in given or key in ADDED_UP):
            given.setdefault(key, []).append(Given(origin, value))
    return given


def merged(cls: type[SettingsT], given: Mapping[str, Sequence[Given]]) -> dict[str, Any]:
    """Converts what `given_values` returned to the settings' types."""
    types, values = _field_types(cls), {}
    for key, found in given.items():
        converted = [_convert(it.where(key), it.value, types[key]) for it in found]
        values[key] = tuple(dict.fromkeys(it for some in converted for it in some)) if key in ADDED_UP else converted[0]
    return values


def files(config: Path | None) -> list[Path]:
    """Returns the settings files to read, in order of precedence."""
    found = [named_file(config), *map(_file_in, config_folders())]
    return list({path.resolve(): path for path in found if path}.values())


def file_stamps(config: Path | None) -> Callable[[], list[tuple[int, int] | None]]:
    """Returns a function whose result changes when a settings file is written, created or removed."""
    paths = [*filter(None, [named_file(config)]), *(it / name for it in config_folders() for name in _FILE_NAMES)]

    def stamp(path: Path) -> tuple[int, int] | None:
        try:
            return (stat := path.stat()).st_mtime_ns, stat.st_size
        except OSError:
            return None

    return lambda: list(map(stamp, paths))


def named_file(config: Path | None) -> Path | None:
    named = config or os.environ.get("ASZ_CONFIG")
    return Path(named).expanduser() if named else None


def config_folders() -> list[Path]:
    """Returns the user's config folder, followed by those of the machine."""
    return list(platformdirs.PlatformDirs("asz", appauthor=False).iter_config_paths())


def config_folder() -> Path:
    return config_folders()[0]


def unread_file_warning(config: Path | None) -> str | None:
    """Says what to do if the current folder has a settings file that sets something and is not read.

    Earlier releases obeyed such a file, so its owner may still rely on an `exclude` or a `store` in it.
    """
    for path in map(Path, _FILE_NAMES):
        if os.path.isfile(path) and path.resolve() not in map(Path.resolve, files(config)) and _sets_something(path):  # noqa: PTH113 - Path.is_file raises in a folder that may not be searched
            return (
                f"./{path} is not read, because asz takes no settings from the current folder. If the file is yours, "
                f"pass --config {path} or move its settings to {config_folder() / 'asz.yaml'}. If it is not, run the "
                "command in another folder."
            )
    return None


def _sets_something(path: Path) -> bool:
    try:
        return any(value not in (None, [], {}) for value in _read(path).values())
    except SettingsError:
        return True


def _field_types(cls: type[SettingsT]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(cls)}


def _all_values(
    types: Mapping[str, Any], paths: Sequence[Path], options: Mapping[str, Any], ignored: Collection[str]
) -> Iterator[tuple[str, Path | str, Any]]:
    """Yields each key with its origin and value, in order of precedence."""
    for key, wanted in types.items():
        yield key, f"--{key.replace('_', '-')}", options.get(key)
        if text := os.environ.get(variable := f"ASZ_{key.upper()}"):
            yield key, variable, _from_text(variable, text, wanted)
    for path in paths:
        for key, value in _read(path).items():
            if key in types:
                yield key, path, value
            elif key not in ignored:
                known = sorted({*types, *ignored})
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
                raise SettingsError(f"{path}: unknown key {key!r}; {hint}")


def _file_in(folder: Path) -> Path | None:
    try:
        found = [path for name in _FILE_NAMES if (path := folder / name).is_file()]
    except OSError as error:
        raise SettingsError(f"{folder}: {error.strerror}") from None
    if len(found) > 1:
        raise SettingsError(f"{found[0]} and {found[1]} both exist, and only one can be read; merge them into one")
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
