import json

import pytest

from asz_assembler.records import Usage
from asz_collector.core.counters import NANO
from asz_collector.core.errors import AszError
from asz_collector.core.settings import Price
from asz_collector.projections import price_list
from asz_collector.projections.pricing import Pricer
from samples.claude import Session
from samples.codex import Rollout

AUGUST = 1_785_600_000_000
TOKENS = {"input": 100_000, "output": 10_000}


def dollars(model, prices=None, **terms):
    cost = Pricer(prices or {}).cost(model, Usage(**TOKENS, **terms), AUGUST)
    return cost and round(cost / NANO, 6)


@pytest.mark.parametrize(
    "spelling",
    [
        "Claude-Opus-5[1m]",
        "claude-opus-5@20260701",
        "claude-opus-5-thinking",
        "databricks-claude-opus-5",
        "anthropic--claude-5-opus",
        "anthropic/claude-opus-5:nitro",
        "openrouter/anthropic/claude-opus-5",
        "publishers/anthropic/models/claude-opus-5",
        "bedrock/global.anthropic.claude-opus-5[1m]",
    ],
)
def test_a_cloud_or_gateway_spelling_has_the_price_of_its_model(spelling):
    assert dollars(spelling) == dollars("claude-opus-5") == 0.75
    assert dollars(spelling, {"claude-opus-5": Price(1, 10)}) == 0.2


@pytest.mark.parametrize(
    "model",
    [
        "claude-opus-9-9[1m]",
        "us.anthropic.claude-opus-9",
        "ollama/gpt-4o",
        "mine-v2",
        "claude-opus-5:free",
        "claude-haiku-4-5-fast",
    ],
)
def test_no_price_is_taken_from_a_similar_name(model):
    assert dollars(model, {"mine": Price(1, 1)}) is None


def test_the_terms_of_a_call_change_its_price():
    assert dollars("claude-opus-5", speed="fast") == dollars("anthropic/claude-opus-5", speed="fast") == 1.5
    assert dollars("claude-opus-5-fast") == 1.5
    assert dollars("claude-opus-5", tier="batch") == 0.375
    assert dollars("claude-opus-5", region="us") == 0.825
    assert dollars("claude-opus-5", web_searches=3) == 0.78
    assert dollars("openai/gpt-5", tier="flex") * 2 == dollars("gpt-5") == dollars("gpt-5", tier="priority") / 2


def test_a_gateway_at_the_makers_prices_has_those_that_its_entry_leaves_out():
    terms = {"cache_write": 9000, "cache_write_1h": 9000, "web_searches": 2}
    assert dollars("anthropic/claude-sonnet-4.5", **terms) == dollars("claude-sonnet-4-5", **terms) == 0.524


def test_codex_pays_for_a_search_and_not_for_opening_a_page(laptop):
    thread = Rollout().ask("Look it up.")
    for action in ("search", "open_page"):
        thread.item("web_search_call", status="completed", action={"type": action})
    thread.call(say="Found.", usage=(100_000, 10_000)).finish().write(laptop.codex)
    laptop.collect()

    assert laptop.json("stats")["cost_usd"] == pytest.approx(dollars("gpt-5.5") + 0.01)


def test_terms_with_no_known_price_leave_the_call_unpriced_until_the_user_gives_one():
    own = {"mine": Price(1, 10)}
    assert dollars("claude-haiku-4-5", speed="fast") is None
    assert dollars("mine", own, speed="fast") is dollars("mine", own, web_searches=1) is None
    assert dollars("mine", {"Mine fast": Price(2, 20, web_search=5)}, speed="fast", web_searches=2) == 0.41


def test_prices_names_what_is_missing_and_warns_of_a_price_with_no_cache(laptop):
    session = Session().talk("One.", model="claude-opus-9").talk("Two.", model="mine")
    session.talk("Three.", usage={"input_tokens": 5, "output_tokens": 5, "speed": "fast"})
    session.write(laptop.projects)
    (config := laptop.home / "own.yaml").write_text("prices: {mine: {input: 1, output: 2}}")
    laptop.asz("collect", "--once", "--config", config)

    found = laptop.json("prices", "--config", config)

    assert {it["model"]: it["source"] for it in found["models"]} == {
        "claude-opus-9": None,
        "mine": "your settings",
        "claude-sonnet-4-5-20250929": "list: anthropic claude-sonnet-4-5",
    }
    assert sorted(line.partition(":")[0] for line in found["lines_to_add"]) == [
        "claude-opus-9",
        "claude-sonnet-4-5-20250929 fast",
    ]
    assert found["warnings"] == [
        "Your price for mine has no cache_read or cache_write, so 340 cache tokens are charged as input."
    ]


def test_a_refreshed_list_is_used_and_a_bad_one_changes_nothing(tmp_path, monkeypatch, request):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    request.addfinalizer(price_list.forget)
    model = {"id": "next-1", "match": {"equals": "next-1"}, "prices": {"input_mtok": 2, "output_mtok": 10}}
    maker = {"id": "x", "name": "X", "api_pattern": "x", "model_match": {"starts_with": "next"}, "models": [model]}
    (good := tmp_path / "good.json").write_text(json.dumps([maker]))
    (bad := tmp_path / "bad.json").write_text("<html>")
    before = Pricer({}).fingerprint

    assert dollars("next-1") is None
    assert price_list.refresh(good.as_uri()) == 1
    with pytest.raises(AszError, match="the current one is kept"):
        price_list.refresh(bad.as_uri())

    assert dollars("next-1") == 0.3
    assert Pricer({}).fingerprint != before
