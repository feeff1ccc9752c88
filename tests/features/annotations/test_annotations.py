import json
from pathlib import Path

import pytest

from samples.claude import Session
from samples.spans import Thread, post
from tests.support.histories import all_bytes, busy_session, steps

SECRET = f"ghp_{'a1B2c3' * 6}"


def held(machine, session):
    found = machine.json("annotate", session)["annotations"]
    return sorted((it["kind"], it["name"], it["value"], it["step"]) for it in found)


def send(server, method, path, token=None, **body):
    return server.request(path, method, json.dumps(body).encode(), {"Content-Type": "application/json"}, token)


def test_they_last_through_rebuild_bundles_and_adopt_and_go_with_forget(any_store, central):
    session, other = busy_session(), Session().talk("Another.")
    any_store.collect(session, other)
    step = any_store.json("search", "wombat")["hits"][0]["step"]
    any_store.asz("annotate", session.id, "--title", "Tax bug", "--star", "--tag", "v2", "--score", "done=0.5")
    any_store.asz("annotate", session.id, "--step", step[:8], "--note", f"The pangolin, with {SECRET}")
    wanted = [
        ("note", None, f"The pangolin, with {'*' * len(SECRET)}", step),
        ("score", "done", 0.5, None),
        ("star", None, True, None),
        ("tag", "v2", "v2", None),
        ("title", None, "Tax bug", None),
    ]

    any_store.asz("rebuild"), any_store.asz("adopt", "ada")
    any_store.asz("export", session.id, "-o", "one.asz")
    for _ in range(2):
        central.asz("import", any_store.home / "one.asz")
    assert held(any_store, session.id) == held(central, session.id) == wanted

    for chosen in (("--tag", "v2"), ("--starred",), ("--score", "done>=0.5")):
        (row,) = any_store.json("list", *chosen)["sessions"]
        assert (row["title"], row["original_title"], row["tags"]) == ("Tax bug", "Fix the cart.", ["v2"])
    (hit,) = any_store.json("search", "pangolins")["hits"]
    assert (hit["step"], "pangolin" in hit["snippet"]) == (step, True)
    assert [it["session_id"] for it in any_store.json("search", '"tax bug"', "--sort", "relevance")["hits"]] == [
        session.id
    ]
    assert any_store.json("search", "pangolin", "--session", other.id)["hits"] == []

    central.asz("forget", session.id), central.asz("import", any_store.home / "one.asz")
    assert b"pangolin" not in all_bytes(Path(central.store))


def test_they_are_changed_removed_and_masked_again(laptop):
    laptop.collect(session := Session().talk("Hello."))
    laptop.asz("annotate", session.id, "--title", "One", "--star", "--tag", "a", "--tag", "b", "--score", "q=1")
    laptop.asz("annotate", session.id, "--title", "Two", "--no-star", "--untag", "a", "--score", "q=good")
    note = laptop.json("annotate", session.id, "--note", "First.")["annotations"][-1]
    laptop.asz("annotate", session.id, "--remove", note["id"], "--note", "A codeword.")
    laptop.asz("remask", "--pattern", "codeword")

    assert [it[:3] for it in held(laptop, session.id)] == [
        ("note", None, "A ********."),
        ("score", "q", "good"),
        ("tag", "b", "b"),
        ("title", None, "Two"),
    ]


@pytest.mark.parametrize(
    "wrong", [("--score", "q"), ("--score", "q=nan"), ("--score", "=1"), ("--note", " "), ("--tag", "x" * 101)]
)
def test_a_wrong_call_changes_nothing(laptop, wrong):
    laptop.collect(session := Session().talk("Hello."))

    laptop.asz("annotate", session.id, "--tag", "kept")

    laptop.asz("annotate", session.id, "--star", "--untag", "kept", *wrong, status=2)

    assert held(laptop, session.id) == [("tag", "kept", "kept", None)]


def test_one_stays_on_its_step_when_a_trace_joins_a_thread(central):
    spans, server = Thread("trip").turn("Weather?", "Sunny."), central.serve()
    for span in spans[:-1]:
        kept = [it for it in span.attributes if it.key not in ("session.id", "metadata")]
        del span.attributes[:]
        span.attributes.extend(kept)
    post(server, spans[:-1])
    server.settle()
    trace = spans[0].trace_id.hex()
    (step,) = (it["id"] for it in steps(server, trace) if it["kind"] == "tool")
    assert (
        send(server, "POST", f"/api/sessions/{trace}/annotations", kind="note", value="Slow.", step=step).status == 200
    )

    post(server, spans[-1:])
    server.settle()
    central.asz("rebuild")

    assert held(central, "trip") == [("note", None, "Slow.", step)]
    assert step in [it["id"] for it in steps(server, "trip") if it["kind"] == "tool"]


def test_they_follow_a_session_that_a_rebuild_renames(central):
    post(server := central.serve(), Thread("trip").turn("Weather?", "Sunny."))
    server.settle(), server.stop()
    step = central.json("search", "Lisbon")["hits"][0]["step"]
    central.asz("annotate", "trip", "--step", step, "--note", "Slow.")

    central.configure(separate_services=True)
    central.asz("rebuild")

    assert held(central, "travel/trip") == [("note", None, "Slow.", step)]
    assert "Slow." in central.asz("show", "travel/trip", "--step", step).stdout


def test_a_title_and_a_tag_show_and_filter_everywhere(laptop):
    session, other = busy_session(), busy_session()
    laptop.collect(session, other.talk("More."))
    laptop.asz("annotate", session.id, "--title", "Tax bug", "--tag", "Cafe\u0301 v2", "--note", "*Not* bold")

    for command in (
        ("list",),
        ("search", "wombat"),
        ("errors",),
        ("stats", "--by", "session"),
        ("digest", "--since", "2020-01-01"),
    ):
        printed = laptop.asz(*command, "--tag", "café V2", "--json").stdout
        assert ("Tax bug" in printed, other.id in printed) == (True, False), command
    assert "Did you mean Café v2?" in laptop.asz("list", "--tag", "café").stderr
    assert "Tax bug #Café v2" in laptop.asz("list").stdout
    assert "Note by local: *Not* bold" in laptop.asz("show", session.id).stdout
    assert r"Note by local: \*Not\* bold" in laptop.asz("export", session.id, "--format", "markdown").stdout
    assert len(json.loads(laptop.asz("export", session.id, "--format", "json").stdout)["annotations"]) == 3
    laptop.asz("annotate", session.id, "--title", "")
    assert "Tax bug" not in laptop.asz("list").stdout


def test_annotating_is_granted_and_only_where_one_may_read(central, laptop):
    session = Session().talk("Hello.")
    laptop.collect(session), laptop.asz("export", "--all", "-o", "all.asz")
    central.asz("import", laptop.home / "all.asz", "--owner", "ada")
    ada, cy, reader = (
        central.token("ada", "annotate", "--own"),
        central.token("cy", "annotate"),
        central.token("r", "read"),
    )
    bob, admin = central.token("bob", "annotate", "--own"), central.token("root", "admin")
    server, path = central.serve(token=reader), f"/api/sessions/{session.id}/annotations"
    hostile = "<script>alert(1)</script>"

    assert [send(server, "POST", path, it, kind="note", value=hostile).status for it in (reader, bob)] == [403, 404]
    assert send(server, "POST", path, ada, kind="note", value=hostile, author="root").status == 400
    note = send(server, "POST", path, ada, kind="note", value=hostile).json()
    assert server.get(path)["annotations"] == [note]
    assert (note["author"], note["value"]) == ("ada", hostile)
    assert server.get("/api/search", q="alert", token=bob)["hits"] == []
    for page in (f"/sessions/{session.id}/annotations", f"/api/sessions/{session.id}/export"):
        assert b"&lt;script&gt;alert" in (body := server.request(page).body)
        assert hostile.encode() not in body

    one = f"{path}/{note['id']}"
    assert [send(server, "PATCH", one, it, value="Mended.").status for it in (reader, cy, ada)] == [403, 403, 200]
    assert [it["value"] for it in server.get(path)["annotations"]] == ["Mended."]
    assert [send(server, "DELETE", one, it).status for it in (cy, admin, admin)] == [403, 200, 404]
    for body in (
        {},
        {"kind": "poem"},
        {"kind": "note", "value": 3},
        {"kind": "tag", "name": "a\0"},
        {"kind": "score", "name": "q"},
    ):
        assert send(server, "POST", path, ada, **body).status == 400
    assert send(server, "POST", path, ada, kind="star", step="absent").status == 404
