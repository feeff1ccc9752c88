"""The OpenAPI document describes every route, and real answers agree with it."""

import copy

import jsonschema
import pytest

from asz_collector.web.app import ROUTES
from tests.support.routes import address

JSON = "application/json"
READING = [it for it in ROUTES if it.method == "GET" and it.media_type == JSON and it.path != "/api/openapi.json"]


@pytest.fixture(scope="module")
def document(team):
    return team.server.get("/api/openapi.json")


def problems(document, route, answer):
    """How an answer differs from its schema, which is made to refuse the keys that it does not name."""
    components = copy.deepcopy(document["components"])
    for name, schema in components["schemas"].items():
        if "properties" in schema and name != "Incomplete":
            schema["additionalProperties"] = False
    schema = document["paths"][route.path][route.method.lower()]["responses"]["200"]["content"][JSON]["schema"]
    errors = jsonschema.Draft202012Validator({**schema, "components": components}).iter_errors(answer)
    errors = (jsonschema.exceptions.best_match([it]) for it in errors)
    return sorted({f"{it.json_path}: {it.message[:200]}" for it in errors})[:10]


def test_every_operation_has_a_summary_described_parameters_and_a_schema(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            assert operation["summary"], path
            assert all(it["description"] for it in operation["parameters"]), path
            assert all(it["schema"] for it in operation["responses"]["200"]["content"].values()), path
            if body := operation.get("requestBody"):
                assert all(it["description"] for it in body["content"][JSON]["schema"]["properties"].values()), path
            assert method not in ("get", "delete") or not body
    assert "kind" in str(document["paths"]["/api/sessions/{id}/annotations"]["post"]["requestBody"])


@pytest.mark.parametrize("route", READING, ids=lambda route: route.path)
def test_a_real_answer_fits_its_schema(team, document, route):
    assert problems(document, route, team.server.get(address(route, team.names))) == []


@pytest.mark.parametrize("path", ["", "/talks", "/steps", "/timeline", "/outline", "/sources"])
@pytest.mark.parametrize("session", ["trip", "00000000-0000-4000-8000-0000000000f0"])
def test_a_trace_and_a_fork_fit_the_schemas_too(team, document, session, path):
    (route,) = [it for it in READING if it.path == "/api/sessions/{id}" + path]
    assert problems(document, route, team.server.get(f"/api/sessions/{session}{path}")) == []


def test_an_answer_with_another_key_or_type_does_not_fit(team, document):
    (route,) = [it for it in READING if it.path == "/api/status"]
    answer = team.server.get("/api/status")

    assert problems(document, route, answer | {"novel": 1})
    assert problems(document, route, answer | {"pending": "0"})
