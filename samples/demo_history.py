"""A month of made-up work in six runtimes."""

import contextlib
import random
import uuid
from datetime import datetime, timedelta

from samples import codex, copilot, gemini, hermes, opencode
from samples.claude import Session

BUG = "5b0c1e52-7d3a-4f0e-9c41-2a6f8d93b7e4"
CART = "def total(items, rate):\n    return sum(round(item.price * (1 + rate), 2) for item in items)\n"
PER_LINE = "    return sum(round(item.price * (1 + rate), 2) for item in items)"
ONCE = "    net = sum(item.price for item in items)\n    return round(net * (1 + rate), 2)"
FAILURE = "FAILED tests/test_cart.py::test_three_items - assert 35.64 == 35.65\n1 failed, 41 passed in 0.82s"
FAILURES = (
    FAILURE,
    "ConnectionRefusedError: could not connect to the database on port {}",
    "ModuleNotFoundError: No module named 'payments'",
)
LINT = "{}:3:8: F401 [*] `os` imported but unused\nFound 1 error."
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)
SCHEMA = "".join(f"CREATE TABLE part_{number} (id bigint PRIMARY KEY, name text NOT NULL);\n" for number in range(400))
# By project, each task and the file that it changes.
CHORES = {
    "shop": {
        "Add a coupon field to the checkout": "checkout.py",
        "Speed up the order page": "orders.py",
        "Upgrade the payment client": "payments.py",
    },
    "billing": {
        "Retry webhooks with backoff": "webhooks.py",
        "Write the migration for invoices": "invoice.py",
        "Fix the flaky ledger test": "tests/test_ledger.py",
    },
    "handbook": {"Mend the link checker": "links.py", "Build the on-call page from the rota": "rota.py"},
}


class Lifelike(Session):
    """Its lines take uneven time, and its context grows with each call."""

    def __init__(self, chance, id=None, **options):
        super().__init__(id or new_id(chance), **options)
        self._chance = chance

    def tick(self):
        self.wait(seconds=self._chance.uniform(0, 9))
        return super().tick()

    def metered(self, model="claude-sonnet-4-5"):
        for stream in (self, *self.children):
            calls, context, unread = {}, 12_000, 0
            for line in stream.lines:
                context = 7000 if line.get("subtype") == "compact_boundary" else context
                if line["type"] == "user":
                    unread += len(str(line["message"]["content"])) // 4
                if line["type"] == "assistant":
                    if (call := line["message"]["id"]) not in calls:
                        calls[call] = self._usage(context, unread)
                        unread = 0
                        context += calls[call]["cache_creation_input_tokens"]
                    line["message"] |= {"model": model, "usage": calls[call], "stop_reason": "end_turn"}
        return self

    def _usage(self, context, unread):
        added, output = unread + self._chance.randrange(20, 80), self._chance.randrange(80, 400)
        cache = {"cache_read_input_tokens": context, "cache_creation_input_tokens": added}
        return {"input_tokens": 8, "output_tokens": output, **cache}


def new_id(chance):
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


def change(session, edit, before):
    tool = session.request("Edit", edit)
    session.result(tool, "The file has been updated.", filePath=edit["file_path"], originalFile=before)


def commit(session, subject):
    output = f"[{session.git_branch} {session.new_id(7)}] {subject}\n 1 file changed, 2 insertions(+), 1 deletion(-)"
    session.tool("Bash", {"command": f'git commit -am "{subject}"'}, output)


def rounding_bug(start, chance):
    session = Lifelike(chance, BUG, start=start, git_branch="fix/rounding")
    session.title("Cart totals are a cent off")
    session.prompt("Some carts are one cent off from the invoice. Find out why, and fix it.")
    session.tool("Bash", {"command": "pytest tests/test_cart.py -q | tail -2"}, FAILURE)
    session.tool("Read", {"file_path": "/home/dev/shop/cart.py"}, CART)
    with session.agent("How does billing round tax?", "Check the invoice code") as child:
        child.tool("Grep", {"pattern": "round\\(", "path": "billing"}, "billing/invoice.py:31")
        child.tool("Read", {"file_path": "billing/invoice.py"}, "tax = round(net * rate, 2)")
        child.reply("Billing rounds once, on the net sum.")
    edit = {"file_path": "/home/dev/shop/cart.py", "old_string": PER_LINE, "new_string": ONCE}
    change(session, edit, CART)
    session.tool("Bash", {"command": "pytest -q"}, "42 passed in 0.91s")
    answer = "The cart rounded tax **on each line**, and the invoice rounds once. Both now round once."
    session.reply(answer, thinking="The two must round at the same point.")
    session.wait(minutes=25)
    session.prompt("Commit that, and have the other places that round money reviewed.")
    commit(session, "Round the cart's tax once")
    session.workflow({f"Review rounding in {name}.py": "It rounds once." for name in ("refunds", "coupons", "export")})
    session.compact("The cart now rounds once. Three reviews found nothing.")
    session.reply("`refunds.py`, `coupons.py` and `export.py` all round once.")
    return session.metered()


def chore(start, chance):
    project = chance.choice(list(CHORES))
    session = Lifelike(chance, cwd=f"/home/dev/{project}", start=start)
    task, name = chance.choice(list(CHORES[project].items()))
    session.prompt(task)
    if project == "billing":
        session.tool("Read", {"file_path": "/home/dev/billing/schema.sql"}, SCHEMA)
    for step in range(chance.randrange(4, 24)):
        if chance.random() < 0.7:
            session.tool("Read", {"file_path": f"/home/dev/{project}/part_{step}.py"}, CART * 30)
        else:
            failure = chance.choice(FAILURES).format(chance.randrange(5000, 6000)) if chance.random() < 0.25 else None
            session.tool("Bash", {"command": "make test"}, failure or "42 passed", bool(failure))
    edit = {"file_path": f"{session.cwd}/{name}", "old_string": "RETRIES = 1", "new_string": "RETRIES = 3"}
    change(session, edit, "TIMEOUT = 30\nRETRIES = 1\n")
    if chance.random() < 0.2:
        session.tool("Bash", {"command": "ruff check"}, LINT.format(name), error=True)
    session.tool("Bash", {"command": "make test"}, "42 passed in 0.91s")
    if chance.random() < 0.15:
        session.tool("Bash", {"command": "git push --force"}, REFUSAL + "Never force-push. Rebase first.", error=True)
    commit(session, task)
    session.reply("That is done, and the tests pass.")
    return session.metered(chance.choice(["claude-sonnet-4-5", "claude-sonnet-4-5", "claude-opus-4-5"]))


def going_in_circles(start, chance):
    session = Lifelike(chance, cwd="/home/dev/billing", start=start)
    session.prompt("Apply the new migrations")
    for _ in range(6):
        session.tool("Bash", {"command": "make migrate"}, FAILURES[1].format(5432), error=True)
    session.reply("The database does not answer. Is it running?")
    return session.metered()


def write_history(machine, now):
    chance = random.Random(1)
    sessions = [chore(now - timedelta(hours=chance.uniform(9, 24 * 30)), chance) for _ in range(60)]
    sessions.append(going_in_circles(now - timedelta(hours=8), chance))
    bug = rounding_bug(now - timedelta(minutes=50), chance)
    fork = bug.fork(new_id(chance))
    fork.talk(
        "What if we kept cents as integers?", "Then nothing is rounded until it is shown.", model="claude-sonnet-4-5"
    )
    fork.title("Cents as integers")
    for session in (*sessions, bug, fork):
        session.write(machine.projects)
    for hours, write in enumerate((_codex, _gemini, _opencode, _copilot, _hermes), 2):
        write(machine, now - timedelta(hours=hours))


def _codex(machine, start):
    rollout = codex.Rollout(cwd="/home/dev/billing").ask("Which tests are slowest?")
    rollout.call(codex.shell("pytest --durations=1", "2.31s tests/test_ledger.py::test_year_end"), usage=(9000, 120))
    rollout.call(say="`test_year_end` takes 2.3 s.", usage=(9400, 40)).finish()
    _move(rollout.lines, start)
    rollout.write(machine.codex)


def _gemini(machine, start):
    chat = gemini.Chat(start=start)
    chat.ask("Where is the cart's total worked out?")
    chat.call(gemini.tool("read_file", {"file_path": "/home/dev/shop/cart.py"}, CART), usage=(8000, 90))
    chat.call(say="In `total`, in `cart.py`.", usage=(8300, 30))
    chat.write(machine.home)


def _opencode(machine, start):
    with contextlib.closing(opencode.Database(machine.home, start)) as database:
        database.start("ses_coupons", "List the coupon rules")
        database.ask("ses_coupons", "List the coupon rules.")
        database.call("ses_coupons", opencode.tool("bash", {"command": "ls coupons"}, "free_shipping.py\npercent.py"))
        database.call("ses_coupons", opencode.text("There are two: free shipping, and a percentage."), usage=(7000, 60))


def _copilot(machine, start):
    events = copilot.Events(title="Run the cart's tests")
    events.ask("Run the cart's tests.")
    events.call(copilot.tool("bash", {"command": "pytest tests/test_cart.py -q"}, FAILURE), usage=(6000, 50))
    events.call(say="One fails: three items come to a cent too little.", usage=(6300, 40))
    _move(events.lines, start)
    events.write(machine.home)


def _hermes(machine, start):
    with contextlib.closing(hermes.StateDb(machine.hermes)) as database:
        database.now = start.timestamp()
        database.start("standup")
        database.append("standup", *hermes.exchange("Sum up yesterday's commits.", "Two to billing, one to the cart."))
        database.use("standup", 4000, 80, 0, 0)


def _move(lines, start):
    shift = start - datetime.fromisoformat(lines[0]["timestamp"])
    for dated in (*lines, *(line.get("payload", {}) for line in lines)):
        if "timestamp" in dated:
            dated["timestamp"] = (datetime.fromisoformat(dated["timestamp"]) + shift).isoformat()
