"""One history for all the tests of the pages. A test that changes a session has that session to itself."""

import contextlib
from datetime import UTC, datetime, timedelta

from samples.claude import IMAGE, USAGE, Session, text
from samples.codex import Rollout
from samples.hermes import StateDb, exchange
from tests.support.histories import busy_session

HOSTILE = (
    'wombat <script>window.owned=1</script><img src="/fetched" onerror="window.owned=1"></textarea>"\'>\n\n'
    "![image](http://127.0.0.1:9/fetched) [link](javascript:window.owned=1)\n\n```html\n</pre><b id=owned>\n```"
)
TYPED = "Fix __init__.py and a*b*c\n\n    indented C:\\new\\_dir <b>\n\t# no heading"
LOG = "".join(f"\x1b[32mcompiled\x1b[0m unit {number}\n" for number in range(12_000)) + "it is idempotent\n"
UNPRICED = "model-with-no-price"
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\nKeep the old name."
)


def _hostile():
    session = Session("hostile", cwd=f"/home/{HOSTILE}"[:150], git_branch=HOSTILE).talk(HOSTILE, HOSTILE)
    session.tool(HOSTILE, {"command": HOSTILE}, HOSTILE, error=True, model=HOSTILE)
    session.tool("Edit", {"file_path": HOSTILE, "old_string": HOSTILE, "new_string": "x"})
    with session.agent(HOSTILE, description=HOSTILE) as child:
        child.reply(HOSTILE)
    return session


def _texts():
    session = Session("texts", cwd="/home/other/shop")
    session.prompt([text(TYPED), IMAGE])
    session.attach("date", date="today, said the harness")
    session.tool("Bash", {"command": "make"}, LOG)
    session.tool("Grep", {"pattern": "total", "path": "src"}, "src/cart.py")
    session.tool("Edit", {"file_path": "cart.py", "old_string": "a = 1\nb = 2", "new_string": "a = 1\nb = 3"})
    session.tool("Bash", {"command": "git mv a b"}, REFUSAL, error=True)
    session.reply("It is **done**.\n\n```python\nif a < b: pass\n```")
    return session


def _long():
    """70 Talks, of which three have failures. The last has three pages of steps."""
    session = Session("long-one", cwd="/home/dev/blog")
    for number in range(70):
        session.prompt(f"Question {number}.")
        for _ in range({5: 1, 30: 6, 55: 1}.get(number, 0)):
            session.tool("Bash", {"command": f"check-{number}"}, "no", error=True)
        session.reply(f"Answer {number}.\n\nA paragraph.")
    for number in range(130):
        session.tool("Bash", {"command": f"step-{number}"}, f"marker{number}x")
    session.reply("The very end.")
    return session


def _crowded():
    """Marks that share a moment, and a long bar."""
    session = Session("crowded").talk("Begin.")
    prompt = session.prompt("Aim at me.")
    session.attach("date", date="today")["timestamp"] = prompt["timestamp"]
    session.wait(seconds=20)
    calls = [session.tool_use("Bash", {"command": name}) for name in ("red", "green")]
    first, second = session.call(*calls)
    second["timestamp"] = first["timestamp"]
    session.result(calls[0]["id"], "no", error=True)
    session.result(calls[1]["id"], "yes")
    session.wait(seconds=20)
    slow = session.request("Bash", {"command": "slow"})
    session.wait(seconds=100)
    session.result(slow, "at last")
    session.reply("Done.")
    return session


def _family():
    parent = Session("parent", cwd="/home/dev/family").talk("Shared one.").talk("Shared two.")
    fork, cleared = parent.fork("forked").talk("Only in the fork."), parent.clear("cleared").talk("Afresh.")
    parent.talk("Only in the parent.")
    first = Session("chain-1", cwd="/home/dev/chain", version="1.0.51")
    first.talk("The dear start.", usage=USAGE | {"output_tokens": 6_000_000})
    return [parent, fork, cleared, first, first.old_resume("chain-2").talk("The cheap end.")]


def _dated():
    overnight = Session("overnight", start=datetime(2026, 3, 3, 23, 59, tzinfo=UTC))
    overnight.talk("Before midnight.", usage=USAGE | {"output_tokens": 900_000})
    overnight.tool("Read", {"file_path": "gone.py"}, "no such file: " + "a_long_word" * 9, error=True)
    overnight.wait(minutes=2)
    overnight.talk("After midnight.", model=UNPRICED).talk("And more.")
    early, late = (Session(f"of-{year}", start=datetime(year, 1, 5, tzinfo=UTC)) for year in (1970, 2099))
    nowhere, undated = Session("nowhere", cwd="nowhere").talk("No project."), Session("undated").talk("No time.")
    for line in nowhere.lines:
        del line["cwd"]
    for line in undated.lines:
        del line["timestamp"]
    recent = Session("recent", cwd="shop", start=datetime.now(UTC) - timedelta(days=2)).talk("Lately.")
    return [overnight, early.talk("Too early."), late.talk("Too late."), nowhere, undated, recent]


def _story():
    """What a person types during the work, and each kind of tool result."""
    session = Session("story", cwd="/home/ada/story")
    session.prompt("Mail ada@example.org about the cart.")
    session.tool("Bash", {"command": "cd /home/ada/story && ls", "description": "List the files"}, "a\nb")
    session.tool("Bash", {"command": "cd /home/ada/story && git status"}, "clean")
    session.tool("Grep", {"pattern": "total"}, "cart.py:1:total = 1\ncart.py-2-x\ncart.py:3:total = 2")
    session.tool("Edit", {"file_path": "/home/ada/story/cart.py", "old_string": "a", "new_string": "b\nc\nd"})
    answered = 'User has answered your questions: "Which tax?"="The new one". You can now continue with them in mind.'
    session.tool("AskUserQuestion", {"questions": []}, answered)
    session.tool("Bash", {"command": "git mv a b"}, REFUSAL, error=True)
    session.tool("Bash", {"command": "pytest | tail -1"}, "===== 3 passed in 0.10s =====")
    session.tool("Bash", {"command": "git commit -am Cart"}, "[main 1a2b3c4] Cart\n 1 file changed")
    with session.agent("Check the pangolin.") as child:
        child.reply("The pangolin is fine.", usage=USAGE | {"output_tokens": 100_000})
    session.reply("One pangolin was checked.")
    return session.talk("Thanks.", "Welcome.")


def _workflow():
    session = Session("workflow")
    session.prompt("Review it all.")
    session.workflow({f"Review part {number}.": f"Part {number} is fine." for number in range(200)})
    return session


def write(machine):
    """Returns the sessions by id, and the two Codex threads as `codex-parent` and `codex-fork`."""
    growing = [busy_session(id=name) for name in ("growing", "followed")]
    for session in growing:
        for number in range(8):
            session.talk(f"Question {number}", "A paragraph.\n\n" * 5)
    sessions = [busy_session(id="busy"), _hostile(), _texts(), _long(), _crowded(), _workflow(), *_family(), *_dated()]
    sessions += [
        _story(),
        *growing,
        *(Session(name).talk(f"Only {name}.", "So far.") for name in ("doomed", "pruned", "pending")),
    ]
    for session in sessions:
        session.write(machine.projects)
    thread = Rollout()
    thread.talk("Before the fork.", "Yes.")
    fork = thread.fork()
    fork.lines[0]["payload"]["history_base"]["end_byte_offset"] = len(thread.data)
    thread.talk("After the fork.", "Yes.")
    fork.talk("In the fork.", "Yes.")
    for rollout in (thread, fork):
        rollout.write(machine.codex)
    with contextlib.closing(StateDb(machine.hermes)) as hermes:
        hermes.start("hermes")
        hermes.append("hermes", *exchange("Sum it up.", "Two fixes."))
        hermes.use("hermes", 1000, 100, 0, 0)
    return {it.id: it for it in sessions} | {"codex-parent": thread, "codex-fork": fork}
