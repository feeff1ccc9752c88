"""Describes the routes as OpenAPI 3.1, from the types of their parameters and results."""

import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypedDict, get_args

import msgspec

from asz_collector import __version__
from asz_collector.queries.arguments import Parameter
from asz_collector.queries.declarations import Download
from asz_collector.queries.types import Json
from asz_collector.web.routing import FILE, JSON, Route

_SchemaOf = Callable[[Any], Json]


class Error(TypedDict):
    """An error. Some have more keys, such as `ids` for an ambiguous id and `hint` for an unknown one."""

    error: str


class Incomplete(TypedDict, total=False):
    incomplete: Annotated[str, msgspec.Meta(description="Why the answer may lack something now. Absent otherwise.")]


def document(routes: Iterable[Route]) -> Json:
    # One call names the components of all types, so schemas are filled in once all are known.
    wanted: list[tuple[Any, Json]] = []

    def schema(annotation: Any) -> Json:
        placeholder: Json = {}
        wanted.append((annotation, placeholder))
        return placeholder

    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schema)
    schemas, components = msgspec.json.schema_components(
        [annotation for annotation, _ in wanted], ref_template="#/components/schemas/{name}"
    )
    for (_, placeholder), made in zip(wanted, schemas, strict=True):
        placeholder.update(made)
    return {
        "openapi": "3.1.0",
        "info": {"title": "asz", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, schema: _SchemaOf) -> Json:
    question = route.question
    function = question.function if question else route.handler
    summary, _, description = (inspect.getdoc(function) or "").partition("\n\n")
    parameters = list(question.parameters.values()) if question else []
    in_path = question.in_path if question else []
    in_body = [it for it in parameters if it.name not in in_path] if question and question.has_body else []
    operation = {
        "operationId": function.__name__,
        "summary": summary,
        "description": description or summary,
        "parameters": [_parameter(it, it.name in in_path, schema) for it in parameters if it not in in_body],
        "security": [{"token": [route.scope]}] if route.scope else [],
        "responses": {
            "200": {
                "description": "The answer.",
                "content": _content(route, function.__annotations__["return"], schema),
            },
            "default": {"description": "A failure.", "content": {JSON: {"schema": schema(Error)}}},
        },
    }
    if in_body:
        body = {
            "type": "object",
            "properties": {it.name: schema(it.annotation) for it in in_body},
            "required": [it.name for it in in_body if it.is_required],
            "additionalProperties": False,
        }
        operation["requestBody"] = {"required": True, "content": {JSON: {"schema": body}}}
    return operation


def _parameter(parameter: Parameter, is_in_path: bool, schema: _SchemaOf) -> Json:
    described = schema(parameter.annotation)
    if parameter.default is not None:
        described["default"] = parameter.default
    return {
        "name": parameter.name,
        "in": "path" if is_in_path else "query",
        "required": is_in_path or parameter.is_required,
        "description": parameter.description,
        "schema": described,
    }


def _content(route: Route, result: Any, schema: _SchemaOf) -> Json:
    file = {"schema": {"type": "string"}}
    if route.media_type != JSON:
        return {route.media_type: file}
    may_be_file = Download in get_args(result)
    described = schema(next(it for it in get_args(result) if it is not Download) if may_be_file else result)
    if route.question and not route.question.writes:
        described = {"allOf": [described, schema(Incomplete)]}
    return {JSON: {"schema": described}} | ({FILE: file} if may_be_file else {})
