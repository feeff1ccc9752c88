"""The parameters and results of the questions on annotations."""

from typing import Annotated, TypedDict

from msgspec import Struct

from asz_collector.annotations.types import Draft, Value
from asz_collector.queries.arguments import about
from asz_collector.queries.parameters import Values
from asz_collector.queries.types import DescribedAnnotation


class AnnotationId(Struct, frozen=True, kw_only=True):
    annotation: Annotated[str, about("The annotation's id.")]


class NewValue(Struct, frozen=True, kw_only=True):
    value: Annotated[Value, about("The new text, number or label.")]


class Edits(Struct, frozen=True, kw_only=True):
    add: Annotated[tuple[Draft, ...], about("The annotations to add.")] = ()
    remove: Annotated[tuple[str, ...], about("The ids of the annotations to remove.")] = ()
    author: Annotated[str | None, about("Their author, where nobody signs in. Otherwise it is the caller.")] = None


class AnnotateOptions(Struct, frozen=True, kw_only=True):
    step: Annotated[str | None, about("Annotate this step, and not the whole session.")] = None
    title: Annotated[str | None, about("Show this title instead. An empty one restores the original.")] = None
    star: Annotated[bool | None, about("Add or remove the star.")] = None
    tag: Annotated[Values, about("Add this tag.")] = None
    untag: Annotated[Values, about("Remove this tag.", metavar="TAG")] = None
    note: Annotated[Values, about("Add this note.")] = None
    score: Annotated[Values, about("Add a score, which is a number or a label.", metavar="NAME=VALUE")] = None
    remove: Annotated[Values, about("Remove an annotation by its id.", metavar="ANNOTATION")] = None
    remove_title: Annotated[bool, about("Restore the session's original title.")] = False
    author: Annotated[str | None, about("The author's name, in a local store. The default is `local`.")] = None


class Annotations(TypedDict):
    annotations: list[DescribedAnnotation]


class RemovedAnnotation(TypedDict):
    removed: str
