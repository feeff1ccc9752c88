"""Every surface takes every filter, and none drops an argument in silence."""

import json
import time

import pytest

from asz_collector.core.errors import BadRequest
from asz_collector.core.settings import Settings
from asz_collector.features import all_questions
from asz_collector.mcp.tools import all_tools
from asz_collector.queries.client_choice import connect
from asz_collector.queries.parameters import Filters
from asz_collector.web.app import ROUTES
from tests.support.routes import address

FILTERED = [it for it in all_questions() if Filters in it.structs]


@pytest.mark.parametrize("route", [it for it in ROUTES if it.question], ids=lambda it: f"{it.method} {it.path}")
def test_a_route_refuses_an_unknown_argument(team, route):
    target = address(route, team.names)
    if route.question.has_body:
        reply = team.server.request(target, route.method, json.dumps({"brnach": "main"}))
    else:
        reply = team.server.request(f"{target}&brnach=main", route.method)

    assert (reply.status, "unknown argument 'brnach'" in reply.json()["error"]) == (400, True)


def test_an_unknown_key_deep_in_a_body_and_a_repeated_argument_are_refused(team):
    body = json.dumps({"add": [{"kind": "star", "stpe": "1"}]})

    assert "stpe" in team.server.request("/api/sessions/trip/annotations", "PATCH", body).json()["error"]
    assert "only once" in team.server.request("/api/stats?by=day&by=model").json()["error"]
    assert "did you mean branch?" in team.server.request("/api/stats?brnach=main").json()["error"]


def test_commands_and_tools_take_every_filter(team):
    names = set(Filters.__struct_fields__)
    for question in FILTERED:
        if question.command:
            text = team.central.asz(*question.command.name.split(), "--help").stdout
            assert [it for it in names if f"--{it} " not in text] == [], question.name
        if question.tool:
            assert names <= all_tools()[question.tool.name].schema["properties"].keys(), question.name


def test_a_tool_applies_a_filter_and_refuses_an_unknown_one(team):
    stats = all_tools()["stats"]
    with connect(Settings(store=team.central.store)) as client:
        assert stats.answer(client, {"branch": "main"})["totals"]["llm_calls"] > 0
        assert "llm_calls" not in stats.answer(client, {"branch": "no-such-branch"}).get("totals", {})
        with pytest.raises(BadRequest, match="unknown argument"):
            stats.answer(client, {"brnach": "main"})


def test_a_relative_period_is_fixed_once():
    now = 1_767_225_600_123
    filters = Filters(since="7d", until="today", tz="Asia/Tokyo").pinned(now)
    first = filters.since_ms
    time.sleep(0.002)

    assert filters.since_ms == first == now - 7 * 86_400_000
    assert filters.until == "2026-01-01"
