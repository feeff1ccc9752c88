"""A rubric is a question about a session, and the scores that answer it."""

import re
from importlib import resources
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from asz_agent import strict_yaml
from asz_collector.core.errors import BadRequest
from asz_collector.core.keys import digest

_SHIPPED = resources.files(__package__) / "rubrics"
_Meaning = Annotated[str, Meta(min_length=1, max_length=2000)]
_FORM = "a rubric has a `question`, and `scores` that map numbers to meanings"
_NAME = re.compile(r"[\w.-]{1,100}")


class Rubric(Struct, frozen=True, forbid_unknown_fields=True):
    question: Annotated[str, Meta(min_length=1, max_length=20_000)]
    scores: Annotated[dict[Annotated[float, Meta(ge=-1e6, le=1e6)], _Meaning], Meta(min_length=2, max_length=20)]
    name: str = ""  # Of the score that it gives. The file's own, if not given.

    @property
    def version(self) -> str:
        """A digest that changes with the wording, and with nothing else."""
        return f"{digest(self.question, repr(sorted(self.scores.items()))):016x}"[:8]


def shipped() -> list[str]:
    return sorted(it.name.removesuffix(".yaml") for it in _SHIPPED.iterdir())


def load(name: str) -> Rubric:
    """Loads a rubric that asz ships, or a YAML file."""
    file = _SHIPPED / f"{name}.yaml" if name in shipped() else Path(name).expanduser()
    if not file.is_file():
        raise BadRequest(f"rubric: {name!r} is neither a file nor one of {', '.join(shipped())}")
    try:
        rubric = msgspec.convert(_with_words(strict_yaml.parse(file.read_bytes())), Rubric, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequest(f"{name}: {error}; {_FORM}") from None
    except ValueError as error:
        raise BadRequest(f"{name}{error}") from None
    if not _NAME.fullmatch(named := rubric.name or "-".join(Path(file.name).stem.split())):
        raise BadRequest(f"{name}: give it a `name` of up to 100 letters, digits and . _ -")
    return msgspec.structs.replace(rubric, name=named)


def _with_words(given: object) -> object:
    """Restores the meanings Yes and No, which YAML reads as booleans."""
    if not isinstance(given, dict) or not isinstance(scores := given.get("scores"), dict):
        return given
    words = {key: "Yes" if meaning else "No" for key, meaning in scores.items() if isinstance(meaning, bool)}
    return given | {"scores": scores | words}
