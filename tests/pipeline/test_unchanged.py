"""A collect with nothing to do does not open the store, and every kind of change makes the next one do its work."""

import pytest

from asz_collector import store
from samples.claude import Session


@pytest.fixture
def opens_store(laptop, monkeypatch):
    def collect():
        opened, real = [], store.open_store
        with monkeypatch.context() as patched:
            patched.setattr(store, "open_store", lambda location: opened.append(location) or real(location))
            assert "sessions in" in laptop.collect().stderr
        return bool(opened)

    return collect


def test_only_a_change_of_files_settings_or_store_opens_it(laptop, opens_store):
    one, two, three = (Session().talk("Hello.") for _ in range(3))
    laptop.collect(one, two, three)
    laptop.asz("list")
    assert not opens_store()

    for change in (
        lambda: one.talk("More.").write(laptop.projects),
        lambda: Session().talk("New.").write(laptop.projects),
        lambda: laptop.configure(idle_gap="1m"),
        lambda: laptop.asz("forget", two.id),
        lambda: (laptop.home / "store" / "last-collect.json").write_text("["),
    ):
        change()
        assert [opens_store(), opens_store()] == [True, False]
    assert laptop.json("stats")["talks"] == 4


def test_a_warning_is_given_every_time(laptop, opens_store):
    laptop.collect(Session().talk("One."), Session().talk("Two."))
    next(laptop.projects.iterdir()).joinpath(f"{Session().id}.jsonl").write_text(
        '{"type": "user"}\n', encoding="utf-16"
    )

    assert [opens_store(), opens_store()] == [True, True]
