"""Files as they are really found: unfinished, set aside, in Claude Desktop's folders, or no JSON lines at all."""

import json

import pytest

from samples.claude import Session, encode


def found(laptop):
    return {it["path"].rpartition("/")[2]: it for it in laptop.json("sources")["sources"]}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("reply", ["Done.", "long " * 120_000], ids=["short", "long"])
def test_a_whole_last_record_needs_no_newline_and_is_not_doubled_by_one(laptop, newline, reply):
    session = Session().talk("First.", reply)
    path = session.write(laptop.projects)
    path.write_bytes(path.read_bytes().rstrip().replace(b"\n", newline))
    laptop.collect()
    assert (laptop.json("stats")["llm_calls"], found(laptop)[path.name]["note"]) == (1, None)

    line = encode([session.prompt("Second.")])
    with path.open("ab") as file:
        file.write(newline + line[: line.index(b"}") + 1])
    laptop.collect()
    assert {"llm_calls": 1, "talks": 1, "unreadable_records": 0}.items() <= laptop.json("stats").items()
    assert "half-written" in laptop.asz("sources").stdout
    assert laptop.json("verify")["problems"] == []


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda lines: encode(lines).decode().encode("utf-16"), "UTF-16"),
        (lambda lines: encode(lines).decode().encode("utf-16-be"), "UTF-16"),
        (lambda lines: json.dumps(lines).encode(), "array"),
        (lambda lines: json.dumps(lines, indent=2).encode() + b"\n", "array"),
        (lambda lines: b"[\n" + b",\n".join(encode(lines).splitlines()) + b"\n]\n", "array"),
        (lambda lines: encode(lines).replace(b"\n", b"\r"), "CR alone"),
        (lambda _: b"just\nwords\n", "no line is a JSON record"),
    ],
)
def test_a_file_with_no_record_is_named_and_not_stored(laptop, saved, cause):
    session = Session().talk("Hello.")
    path = session.write(laptop.projects)
    path.write_bytes(saved(session.lines))

    assert cause in laptop.collect().stderr
    assert cause in found(laptop)[path.name]["skipped"]
    assert laptop.json("list", "--all")["sessions"] == []

    path.write_bytes(b"\xef\xbb\xbfdamaged\n" + encode(session.lines))
    laptop.collect()
    assert {"talks": 1, "unreadable_records": 1}.items() <= laptop.json("stats").items()


def test_transcripts_that_were_set_aside_belong_to_their_session(laptop):
    session = Session().talk("Orphaned.")
    path = session.write(laptop.projects)
    path.rename(path.with_name(f"{session.id}.orphaned-1785751202000-ab12.jsonl"))
    for words, name in (("Superseded.", f"{path.name}.superseded-1785751203000"), ("Present.", path.name)):
        path.with_name(name).write_bytes(encode([session.prompt(words), session.reply("Done.")]))
    laptop.collect()

    assert [it["session"] for it in found(laptop).values()] == [session.id] * 3
    assert {"sessions": 1, "talks": 3}.items() <= laptop.json("stats").items()
    laptop.asz("forget", session.id)
    laptop.collect()
    assert laptop.json("list", "--all")["sessions"] == []


@pytest.mark.parametrize(
    ("settings", "sessions"), [({}, 2), ({"skip_runtimes": ["claude-desktop"]}, 0), ({"exclude": ["/home/dev/tax"]}, 1)]
)
def test_claude_desktop(laptop, settings, sessions):
    account = laptop.home / ".config/Claude/local-agent-mode-sessions/org/account"
    for task in ("local_1", "agent/local_2"):
        Session(cwd="/sessions/calm-owl").talk("Sort my receipts.").write(account / task / ".claude/projects")
    (account / "local_1.json").write_text(json.dumps({"userSelectedFolders": ["/home/dev/tax/2026"]}))
    Session().talk("A file of the user's own.").write(account / "local_1/outputs/projects")
    laptop.configure(**settings)
    laptop.collect()

    assert [it["runtime"] for it in laptop.json("list")["sessions"]] == ["claude-code"] * sessions
    assert [it["runtime"] for it in found(laptop).values() if not it["skipped"]] == ["claude-desktop"] * sessions
