"""Retention by owner, team and project."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from asz_collector.core.settings import Settings
from asz_collector.core.settings.retention import Age, RetentionRule
from asz_collector.store import open_store
from asz_collector.upkeep.task import Routine
from samples.claude import Session
from tests.support.evidence import hits, holds, owned, ship
from tests.support.histories import all_bytes


def aged(days, word, cwd="/home/dev/shop"):
    session = Session(cwd=cwd, start=datetime.now(UTC) - timedelta(days=days)).talk(f"The {word} plan.")
    session.tool("Bash", {"command": f"make {word}"}, f"no {word}", error=True)
    return session


def apply(machine, retention, *rules):
    parsed = msgspec.convert(rules, tuple[RetentionRule, ...], dec_hook=lambda kind, text: kind.parse(text))
    settings = Settings(retention=retention and Age.parse(retention), retention_rules=parsed, state_dir=machine.state)
    with open_store(machine.store) as store:
        Routine(store, settings).turn()
    machine.asz("erase")


def test_the_first_rule_that_covers_a_session_decides(any_store, new_machine):
    held = {
        "ada": [aged(400, "kept"), aged(20, "kept", "/srv/lab")],
        "bob": [aged(100, "gone"), aged(50, "kept"), aged(20, "gone", "/srv/lab"), aged(5, "kept", "/srv/lab")],
        "bot": [aged(40, "gone"), aged(25, "kept", "/srv/lab")],
    }
    any_store.token("bot", "ingest", "--team", "rag")
    for owner, sessions in held.items():
        laptop = new_machine(owner)
        for session in sessions:
            session.write(laptop.projects)
        ship(laptop, owner, to=any_store)

    rules = {"owner": "ada", "remove_after": "never"}, {"team": "rag", "remove_after": "30d"}
    apply(any_store, "90d", *rules, {"project": "lab", "remove_after": "10d"})

    assert sorted(owner for owner, _ in owned(any_store)) == ["ada", "ada", "bob", "bob", "bot"]
    assert not holds(any_store, "gone")


def test_a_rule_drops_the_text_and_keeps_the_figures(any_store):
    old, recent = aged(40, "axolotl"), aged(1, "bilby")
    any_store.collect(old, recent)
    before, rule = any_store.json("stats"), {"project": "shop", "drop_text_after": "30d"}

    apply(any_store, None, rule), apply(any_store, None, rule)
    any_store.collect()

    # Only its text says whether a command ran tests.
    unknown = {"commands_without_text": 1, "test_runs": None, "failed_test_runs": None}
    assert any_store.json("stats") == before | unknown
    assert (holds(any_store, "axolotl"), hits(any_store, "axolotl"), holds(any_store, "bilby")) == (False, 0, True)
    assert b"axolotl" not in all_bytes(Path(any_store.home, "store"))
    assert [it["session_id"] for it in any_store.json("audit", "--action", "text.drop")["events"]] == [old.id]

    any_store.collect(old.talk("A numbat, still long ago."))
    apply(any_store, None, rule)
    assert (holds(any_store, "numbat"), any_store.json("verify")["problems"]) == (False, [])


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"owner": "ada"}, "remove_after, drop_text_after or both"),
        ({"ownr": "ada", "remove_after": "1d"}, "ownr"),
        ({"owner": "", "remove_after": "1d"}, "owner"),
        ({"team": "rga", "remove_after": "never"}, "no team rga"),
    ],
)
def test_a_mistyped_rule_is_refused(laptop, rule, cause):
    laptop.configure(retention_rules=[rule], sso_teams={"rag": {}})
    assert cause in laptop.asz("list", status=2).stderr
