import contextlib
import json
import shutil

import pytest
import zstandard

from asz_collector.evidence import heads
from asz_collector.store import open_store
from samples import gemini, hermes, opencode
from samples.claude import Session
from tests.support.evidence import damage
from tests.support.histories import busy_session, codex_thread

SECRET = f"ghp_{'a1B2c3' * 6}"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_deleted_files_come_back_byte_for_byte_and_double_nothing(any_store):
    session = busy_session(cwd="/home/dev/my shop")
    session.workflow({"Review it.": "Fine."})
    session.lines.append(b"\xff not JSON \r")
    any_store.collect(session)
    files, totals = files_in(any_store.projects), any_store.json("stats")
    shutil.rmtree(any_store.projects)

    done = any_store.asz("restore", session.id)
    any_store.collect()

    assert (files_in(any_store.projects), any_store.json("stats")) == (files, totals)
    home = any_store.projects.parent
    assert done.stdout == f"cd '/home/dev/my shop' && CLAUDE_CONFIG_DIR={home} claude --resume {session.id}\n"
    assert f"{len(files)} already there" in any_store.asz("restore", session.id).stderr


def test_masked_and_missing_bytes_are_told_and_double_nothing_either(laptop):
    session = Session().talk(f"Use {SECRET}.")
    session.note("queue-operation", content=SECRET)
    laptop.collect(session)
    size = len(session.files()[0].data)
    laptop.collect(session.talk("An axolotl."))
    laptop.collect(session.talk("A bilby."))
    damage(laptop, "axolotl")
    shutil.rmtree(laptop.projects)
    laptop.asz("verify", status=1)
    totals = laptop.json("stats")

    done = laptop.asz("restore", session.id)
    laptop.collect()

    assert f"{len(SECRET)} bytes at {session.files()[0].data.index(SECRET.encode())} are masked" in done.stderr
    assert f"bytes at {size} are missing (damaged)" in done.stderr
    assert laptop.json("stats") == totals


def test_a_compressed_rollout_is_restored_to_another_folder(laptop):
    thread = codex_thread()
    thread.write(laptop.codex)
    ((name, data),) = files_in(laptop.codex).items()
    (laptop.codex / name).rename(laptop.codex / f"{name}.zst").write_bytes(zstandard.compress(data))
    laptop.collect()
    (row,) = laptop.json("list")["sessions"]

    restored = laptop.json("restore", row["id"], "--to", laptop.home / "new" / "place")

    assert files_in(laptop.home / "new" / "place") == {name: data}
    assert restored["resume"].endswith(f"codex resume {row['id']}")
    assert [it["outcome"] for it in laptop.json("restore", row["id"])["files"]] == ["there"]


def test_a_fork_with_no_copy_of_its_history_names_the_session_that_has_it(laptop):
    fork = (thread := codex_thread()).fork()
    fork.lines[0]["payload"]["history_base"]["end_byte_offset"] = 1000
    fork.talk("And then?", "That."), fork.write(laptop.codex), thread.write(laptop.codex)
    laptop.collect()

    assert f"asz restore {thread.id}" in laptop.asz("restore", fork.id, "--to", "new").stderr
    assert laptop.json("restore", thread.id, "--to", "new")["needs"] is None


def test_nothing_is_replaced_and_no_link_is_followed_out(laptop):
    session, target, outside = busy_session(), laptop.home / "target", laptop.home / "outside"
    laptop.collect(session)
    outside.mkdir(), (folder := target / "projects" / session.slug / session.id).mkdir(parents=True)
    (folder.parent / f"{session.id}.jsonl").write_text("mine")
    (folder / "subagents").symlink_to(outside)
    (spilled := target / "projects" / session.files()[-1].path).parent.mkdir()
    spilled.symlink_to(outside / "absent")

    restored = laptop.json("restore", session.id, "--to", target, status=1)

    assert {it["outcome"] for it in restored["files"]} == {"differs", "outside"}
    assert (list(outside.iterdir()), (folder.parent / f"{session.id}.jsonl").read_text()) == ([], "mine")


@pytest.mark.parametrize(
    ("stored", "place"),
    [
        ("C:\\Users\\dev\\.claude\\projects\\C--shop\\{}.jsonl", "projects/C--shop/{}.jsonl"),
        ("/home/projects/x/.claude/projects/projects/{}.jsonl", "projects/projects/{}.jsonl"),
        ("/x/projects/../{}.jsonl", None),
        ("/x/projects/shop/../../../escaped.jsonl", None),
        ("/x/projects/shop/settings.json", None),
        ("", None),
    ],
)
def test_a_stored_path_names_only_a_place_of_that_source(laptop, stored, place):
    session = Session().talk("Hello.")
    laptop.collect(session)
    with open_store(laptop.store) as store, store.write() as connection:
        (head,) = heads.held(connection)
        head.path = stored.format(session.id)
        heads.put(store, connection, [head])

    laptop.asz("restore", session.id, "--to", laptop.home / "a" / "b", status=0 if place else 1)

    assert list(files_in(laptop.home / "a")) == ([f"b/{place.format(session.id)}"] if place else [])


def test_a_session_from_a_database_is_refused(laptop):
    database = hermes.StateDb(laptop.hermes)
    database.start("chat"), database.append("chat", *hermes.exchange("Hello?", "Hello."))
    database.close()
    laptop.collect()

    assert "did not come from plain files" in laptop.asz("restore", "chat", status=1).stderr


@pytest.mark.parametrize("to", ["other", "other/.gemini"])
def test_gemini_is_pointed_at_the_folder_that_holds_its_own(laptop, to):
    chat = gemini.Chat()
    chat.talk("One?", "1")
    chat.write(laptop.home)
    laptop.collect()

    restored = laptop.json("restore", chat.id, "--to", laptop.home / to)

    assert restored["resume"] == f"cd {chat.cwd} && GEMINI_CLI_HOME={laptop.home}/other gemini --resume {chat.id}"
    assert files_in(laptop.home / "other" / ".gemini") == files_in(laptop.home / ".gemini")


@pytest.mark.parametrize("kept_as", ["rows", "files"])
def test_opencode_gets_a_document_to_import_for_the_session_and_each_sub_agent(laptop, kept_as):
    with contextlib.closing(opencode.Database(laptop.home)) as database:
        database.start("ses_b"), database.start("ses_a", parent="ses_b")
        asked, _ = database.talk("ses_b", "One?", "1")
        database.undo("ses_b", database.talk("ses_b", "Taken back?", "2"))
        database.talk("ses_a", "Count.", "3")
        if kept_as == "files":
            database.write_files()
    if kept_as == "files":
        (database.folder / "opencode.db").unlink()
    laptop.collect()

    restored = laptop.json("restore", "ses_b", "--to", laptop.home / "data")

    child, parent = sorted((laptop.home / "data" / "opencode" / "asz-restored").iterdir())
    client = f"XDG_DATA_HOME={laptop.home}/data opencode"
    steps = [f"cd {opencode.CWD}", f"{client} import {parent}", f"{client} import {child}", f"{client} --session ses_b"]
    assert restored["resume"] == " && ".join(steps)
    info, (question, answer) = json.loads(parent.read_bytes()).values()
    assert {"id": "ses_b", "projectID": "p", "directory": opencode.CWD, "title": "Cart work"}.items() <= info.items()
    assert {"id": asked, "sessionID": "ses_b", "role": "user"}.items() <= question["info"].items()
    assert {"messageID": answer["info"]["id"], "sessionID": "ses_b", "text": "1"}.items() <= answer["parts"][0].items()
    assert {it["outcome"] for it in laptop.json("restore", "ses_b", "--to", laptop.home / "data")["files"]} == {"there"}
