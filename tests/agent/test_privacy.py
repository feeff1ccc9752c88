import contextlib
import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest
import zstandard
from msgspec.structs import replace

from asz_agent.loop import Loop
from asz_agent.sink import Unavailable
from asz_agent.state import open_state
from asz_collector.pipeline.local import LocalSink
from samples.claude import IMAGE, PIXEL, Session, text
from samples.processes import BIN
from samples.spans import Thread, post
from tests.support.histories import all_bytes, dialogue, steps
from tests.support.inprocess import Desk

# Put together here, so that no scanner takes this file for a leak.
BODY = "plantedq7x9k2m4w8z1v5b3n6c0j"
KEY = "sk-ant-" + "api03-" + BODY * 3
SECRETS = [
    KEY,
    "ghp_" + (BODY * 2)[:36],
    "AKIA" + BODY.upper()[:16].translate(str.maketrans("0189", "2345")),
    "xoxb-" + "1234567890-1234567890-" + BODY,
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0In0." + BODY,
    f"postgres://app:{BODY}@db.example/shop",
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{(BODY * 3)[:64]}\n{(BODY * 3)[:64]}\n-----END RSA PRIVATE KEY-----",
]


def unpacked(data):
    """The bytes, and those of every zstd frame in them."""
    found = [data]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        with contextlib.suppress(zstandard.ZstdError):
            found.append(zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :]))
    return b"".join(found).lower()


def everything_in(folder):
    cells = []
    for path in Path(folder).glob("*.db"):
        with contextlib.closing(sqlite3.connect(path)) as database:
            for (table,) in database.execute(
                "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'"
            ).fetchall():
                cells += [it for row in database.execute(f'SELECT * FROM "{table}"') for it in row if type(it) is bytes]
    return b"".join(map(unpacked, [all_bytes(Path(folder)), *cells]))


def leaky_session(secret):
    session = Session()
    session.prompt([text(f"Use {secret} canary"), IMAGE])
    session.tool("Bash", {"command": f"echo {secret}"}, f"KEY={secret}\n")
    session.spill("env", f"KEY={secret}\n" * 50)
    session.reply("Used.")
    return session


def test_a_key_in_a_transcript_is_nowhere_else(central, laptop):
    server, session = central.serve("--log-level", "debug"), leaky_session(" ".join(SECRETS))
    server.stop()
    path = session.write(laptop.projects)
    output = laptop.ship(server, "--log-level", "debug", status=1).stderr
    places = {"spool": everything_in(laptop.state)}
    server.start()
    output += laptop.ship(server, "--log-level", "debug").stderr
    post(server, Thread("trip").turn(f"Use {KEY}", "Used.", result=KEY))
    assert server.settle()["unreadable_records"] == 0
    for kind in ("html", "markdown", "json", "bundle"):
        places[kind] = unpacked(server.request(f"/api/sessions/{session.id}/export", format=kind).body)
    places["dry run"] = (
        laptop.run("asz-agent", "--dry-run", "--content", ASZ_STATE_DIR="unused").stdout.lower().encode()
    )
    places["store"] = everything_in(central.store)

    assert [name for name, data in places.items() if b"canary" not in data] == []
    assert [name for name, data in places.items() if b"planted" in data] == []
    assert not re.search("planted|canary", output + central.log.read_text())
    assert path.stat().st_size in [it["size"] for it in server.get(f"/api/sessions/{session.id}/sources")["sources"]]
    prompt = steps(server, session.id)[0]
    assert PIXEL in json.dumps(server.get(f"/api/sessions/{session.id}/steps/{prompt['id']}"))
    assert b"masked" in server.request(f"/parts/sessions/{session.id}/steps/{prompt['id']}/evidence").body


def test_remask_applies_a_new_pattern_and_the_file_goes_on(laptop):
    session = leaky_session("acme-planted-4711")
    session.write(laptop.projects)
    laptop.asz("collect", "--once", ASZ_ATTR="[ticket=acme-planted-7]")
    assert b"ticket=acme-planted" in everything_in(laptop.store)

    laptop.configure(mask_patterns=[r"acme-\w+-\d+"])
    laptop.asz("remask")
    laptop.collect(session.talk("Later."))

    assert b"planted" not in everything_in(laptop.store)
    assert laptop.json("verify")["problems"] == []
    assert [asked for asked, _ in dialogue(laptop.serve(), session.id)] == [f"Use {'*' * 17} canary", "Later."]


def test_remask_shows_what_it_would_change_and_asks_on_a_terminal(laptop):
    laptop.collect(session := leaky_session("acme-planted-4711"), Session().talk("Nothing here."))
    arguments = ("remask", "--pattern", r"acme-\w+-\d+")

    def answer(letter):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, letter)
        with os.fdopen(keyboard), os.fdopen(terminal) as stdin:
            command = [BIN / "asz", *arguments]
            return subprocess.run(command, stdin=stdin, env=laptop.env, capture_output=True, text=True, check=False)

    shown = laptop.asz(*arguments, "--dry-run")
    assert "secrets in 1 session" in shown.stderr
    assert [it in shown.stdout for it in (session.id, "acme********", "planted")] == [True, True, False]
    refused = answer(b"n\n")
    assert (refused.returncode, refused.stdout) == (1, shown.stdout)
    assert b"planted" in everything_in(laptop.store)
    assert answer(b"y\n").returncode == 0
    assert b"planted" not in everything_in(laptop.store)


@pytest.mark.parametrize("choice", [["--exclude", "/home/dev/secret"], ["--include", "/home/*/secret-santa"]])
def test_a_project_that_is_left_out_never_reaches_the_spool(central, laptop, choice):
    server, private = central.serve(), Session(cwd="/home/dev/secret/plan").talk("planted")
    with private.agent("planted") as child:
        child.reply("planted")
    private.write(laptop.projects)
    Session(cwd="/home/dev/secret-santa").talk("canary").write(laptop.projects)
    server.stop()
    laptop.ship(server, *choice, status=1)

    spooled = everything_in(laptop.state)
    assert b"canary" in spooled
    assert b"planted" not in spooled


def moving_session():
    session = Session().talk("canary")
    with session.agent("canary") as early:
        early.reply("early child")
    session.tool("mcp__shell", {"cwd": "/home/dev/secret"}, "an argument is no move")
    session.cwd = "/home/dev/secret/plan"
    session.talk("planted")
    session.spill("ls", "planted\n" * 50)
    session.cwd = "/home/dev/shop"
    with session.agent("planted") as late:
        late.reply("planted")
    return session.talk("planted")


@pytest.mark.parametrize("choice", [{"exclude": ["/home/dev/secret"]}, {"include": ["/home/dev/shop"]}])
def test_a_session_is_left_out_from_the_moment_it_moves(laptop, choice):
    session = moving_session()
    laptop.configure(**choice)
    laptop.collect(session)
    laptop.collect(session.talk("planted"))

    stored = everything_in(laptop.store)
    assert [it in stored for it in (b"early child", b"is no move", b"planted")] == [True, True, False]
    assert "moved into a folder" in laptop.asz("sources").stdout


class Away:
    def sync(self, host):
        raise Unavailable("away")


def run_agent(desk, state, sink, **settings):
    class Spooled(Exception):
        pass

    def observe(agent):
        if agent.delivery.failures and not agent.step():
            raise Spooled

    with (
        contextlib.closing(Loop(replace(desk.settings, **settings), state, sink)) as loop,
        contextlib.suppress(Spooled),
    ):
        loop.run(follow=False, stop=threading.Event(), observe=observe)


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    ("settings", "session"),
    [
        ({"mask_patterns": (r"acme-\w+",)}, lambda: leaky_session("acme-planted").talk("acme-planted".rjust(1 << 20))),
        ({"exclude": ("/home/dev/shop",)}, lambda: leaky_session("planted")),
        ({"exclude": ("/home/dev/secret",)}, moving_session),
    ],
)
def test_the_spool_obeys_the_settings_in_force_when_it_is_sent(tmp_path, settings, session, is_deleted):
    with contextlib.closing(Desk(tmp_path)) as desk, contextlib.closing(open_state(None)) as state:
        session().write(desk.projects)
        kept = Session(cwd="/home/dev/blog").talk("Kept.")
        kept.spill("ls", "a kept side file\n" * 50)
        kept.write(desk.projects)
        run_agent(desk, state, Away())
        if is_deleted:
            shutil.rmtree(desk.projects)
        run_agent(desk, state, LocalSink(desk.pipeline), **settings)
        desk.pipeline.drain()

        assert desk.problems() == []
    stored = everything_in(tmp_path / "store")
    assert b"planted" not in stored
    assert b"a kept side file\n" * 50 in stored
    assert b"canary" in stored or is_deleted or "/home/dev/shop" in settings["exclude"]
