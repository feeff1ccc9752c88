"""Search by meaning, with the real model."""

import importlib.util

from sqlalchemy import func, select

from asz_collector.store import open_store
from asz_collector.store.schema.search import embeddings
from samples.claude import Session
from samples.processes import eventually


def history():
    return [
        Session().talk("The login page is slow.", "The password hash took two seconds."),
        Session(cwd="/home/dev/farm").talk("Bake a lemon cake with code-4711.", "Heat the oven."),
    ]


def vectors(machine):
    with open_store(machine.store, read_only=True) as store, store.read() as connection:
        return connection.scalar(select(func.count()).select_from(embeddings))


def test_a_talk_is_found_in_other_words_and_its_vectors_go_with_its_text(any_store, embedding_model):
    any_store.configure(meaning_model=embedding_model)
    login, cake = history()
    any_store.collect(login, cake)

    def found(*query):
        return any_store.json("search", "--mode", "meaning", *query)

    assert any_store.json("search", "signing in takes forever")["hits"] == []
    signing_in = found("signing in takes forever")
    assert [it["session_id"] for it in signing_in["hits"]] == [login.id]
    assert (signing_in["indexed"]["talks"], signing_in["indexed"]["of"], vectors(any_store)) == (2, 2, 4)
    assert found("signing in takes forever", "--project", "farm")["hits"] == []

    any_store.configure(meaning_model=embedding_model, mask_patterns=[r"code-\d+"])
    any_store.asz("remask")
    assert vectors(any_store) == 2
    assert [it["session_id"] for it in found("a dessert recipe")["hits"]] == [cake.id]
    any_store.asz("forget", login.id)
    assert vectors(any_store) == 2


def test_a_collector_fills_in_the_background_once_it_is_asked(laptop, embedding_model):
    laptop.configure(meaning_model=embedding_model)
    laptop.collect(*history())
    server = laptop.serve()
    assert vectors(laptop) == 0

    assert eventually(lambda: server.get("/api/search", q="a dessert recipe", mode="meaning")["hits"], pause=0.3)
    found = server.get("/api/search", q="a dessert recipe", mode="meaning", token=laptop.token("bob", "read", "--own"))
    assert (found["hits"], found["indexed"]["of"]) == ([], 0)


def test_the_missing_extra_is_named(laptop, monkeypatch):
    laptop.collect(*history())
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "fastembed" else find(name, *rest)
    )

    assert "asz[meaning]" in laptop.asz("search", "--mode", "meaning", "cake", status=2).stderr
