"""Describes the routes as OpenAPI 3.1."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from asz_collector import __version__
from asz_collector.queries.view import Json
from asz_collector.web.routing import Route

_ERROR = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}


def document(routes: Iterable[Route]) -> Json:
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.handler.__name__,
            "summary": route.handler.__doc__,
            "parameters": list(_parameters(route)),
            "security": [{"token": [route.scope]}] if route.scope else [],
            "responses": {
                "200": {"description": "Done.", "content": {route.media_type: {}}},
                "default": {"description": "A failure.", "content": {"application/json": {"schema": _ERROR}}},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "asz", "version": __version__},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _parameters(route: Route) -> Iterator[Json]:
    for name in re.findall(r"{(\w+)}", route.path):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    for struct in route.parameters:
        definitions = msgspec.json.schema(struct)["$defs"]
        described = definitions[struct.__name__]
        for name, schema in described["properties"].items():
            chosen = next(it for it in schema.get("anyOf", [schema]) if it.get("type") != "null")
            chosen = definitions[chosen["$ref"].rpartition("/")[2]] if "$ref" in chosen else chosen
            yield {"name": name, "in": "query", "required": name in described["required"], "schema": chosen}
