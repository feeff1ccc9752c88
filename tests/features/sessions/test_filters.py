from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from asz_collector.core.errors import BadRequest
from asz_collector.features.search.types import Search
from asz_collector.queries.arguments import grouped, parse
from asz_collector.queries.parameters import Filters
from samples.claude import Session
from tests.support.histories import busy_session


def test_a_filter_given_twice_means_either_and_case_and_spaces_are_forgiven(any_store):
    any_store.collect(*(busy_session(cwd=f"/home/dev/{it}") for it in ("shop", "My Blog", "wiki")))

    assert any_store.json("stats", "--project", "shop", "--project", " my  blog")["sessions"] == 2
    assert any_store.json("stats", "--runtime", "Claude Code")["sessions"] == 3
    calls = {it["key"]: it["tool_calls"] for it in any_store.json("stats", "--by", "tool")["groups"]}
    either = any_store.json("stats", "--tool", "bash", "--tool", "Agent")
    assert either["tool_calls"] == calls["Bash"] + calls["Agent"] > calls["Bash"]


def test_a_value_that_exists_is_not_widened_to_its_other_spellings(laptop):
    laptop.collect(Session(git_branch="Fix").talk("One."), Session(git_branch="fix").talk("Two."))

    assert [laptop.json("stats", "--branch", it)["talks"] for it in ("fix", "FIX")] == [1, 2]


def test_what_finds_nothing_gets_the_nearest_values_or_the_reason(laptop):
    session = busy_session(cwd="/home/dev/shop")
    laptop.collect(session)
    mistyped = session.id[:7] + ("0" if session.id[7] != "0" else "1")

    assert "Did you mean shop?" in laptop.asz("check", "--project", "shopp", status=1).stderr
    assert "Did you mean claude-code?" in laptop.asz("list", "--runtime", "claude").stderr
    assert "as Bash" in laptop.asz("stats", "--tool", "bash").stderr
    assert "empty" in laptop.asz("list", "--since", "2026-03-02", "--until", "2026-03-02").stderr
    assert "the last activity was" in laptop.asz("list", "--since", "tomorrow").stderr
    assert session.id in laptop.asz("show", mistyped, status=1).stderr
    assert laptop.asz("list", "--project", "shop").stderr == ""


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_days_by_name_begin_at_midnight_in_the_readers_zone(zone):
    midnight = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)

    def begins(name):
        return datetime.fromtimestamp(Filters(since=name, tz=zone).since_ms / 1000, UTC)

    assert begins(" Today") == begins(f"{midnight:%A}") == midnight
    assert begins("yesterday") == midnight - timedelta(days=1)
    assert begins(f"{midnight + timedelta(days=1):%a}") == midnight - timedelta(days=6)


def test_a_query_string_keeps_every_value_and_a_wrong_choice_lists_the_right_ones():
    given = grouped([("tool", "Bash"), ("tool", "Read"), ("host", "desk"), ("since", "2d")])

    assert parse(Filters, given) == Filters(tool=("Bash", "Read"), host="desk", since="2d")
    with pytest.raises(BadRequest, match="kind: expected one of input, text"):
        parse(Search, {"kind": "prompt"})
