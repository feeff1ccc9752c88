"""Six weeks of made-up work in every runtime that writes files."""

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


def usage(context, output=300):
    cache = {"cache_read_input_tokens": context, "cache_creation_input_tokens": 1200}
    return {"input_tokens": 8, "output_tokens": output, **cache}


def change(session, edit, before, **options):
    tool = session.request("Edit", edit, **options)
    session.result(tool, "The file has been updated.", filePath=edit["file_path"], originalFile=before)


def commit(session, subject, **options):
    output = f"[{session.git_branch} {session.new_id(7)}] {subject}\n 1 file changed, 2 insertions(+), 1 deletion(-)"
    session.tool("Bash", {"command": f'git commit -am "{subject}"'}, output, **options)


def rounding_bug(start):
    session = Session(BUG, start=start, git_branch="fix/rounding")
    session.title("Cart totals are a cent off")
    session.prompt("Some carts are one cent off from the invoice. Find out why, and fix it.")
    session.tool("Bash", {"command": "pytest tests/test_cart.py -q"}, FAILURE, error=True, usage=usage(14_000))
    session.tool("Read", {"file_path": "/home/dev/shop/cart.py"}, CART, usage=usage(16_000))
    with session.agent("How does billing round tax?", "Check the invoice code") as child:
        child.tool("Grep", {"pattern": "round\\(", "path": "billing"}, "billing/invoice.py:31", usage=usage(9_000))
        child.tool("Read", {"file_path": "billing/invoice.py"}, "tax = round(net * rate, 2)", usage=usage(11_000))
        child.reply("Billing rounds once, on the net sum.", usage=usage(12_000))
    edit = {"file_path": "/home/dev/shop/cart.py", "old_string": PER_LINE, "new_string": ONCE}
    change(session, edit, CART, usage=usage(21_000))
    session.tool("Bash", {"command": "pytest -q"}, "42 passed in 0.91s", usage=usage(24_000))
    answer = "The cart rounded tax **on each line**, and the invoice rounds once. Both now round once."
    session.reply(answer, thinking="The two must round at the same point.", usage=usage(26_000))
    session.wait(minutes=25)
    session.prompt("Commit that, and have the other places that round money reviewed.")
    commit(session, "Round the cart's tax once", usage=usage(27_000))
    session.workflow({f"Review rounding in {name}.py": "It rounds once." for name in ("refunds", "coupons", "export")})
    session.compact("The cart now rounds once. Three reviews found nothing.")
    session.reply("`refunds.py`, `coupons.py` and `export.py` all round once.", usage=usage(7_000))
    return session


def chore(start, chance):
    project = chance.choice(list(CHORES))
    session = Session(str(uuid.UUID(int=chance.getrandbits(128), version=4)), f"/home/dev/{project}", start)
    task, name = chance.choice(list(CHORES[project].items()))
    session.prompt(task)
    options = {"model": chance.choice(["claude-sonnet-4-5", "claude-sonnet-4-5", "claude-opus-4-5"])}
    for step in range(chance.randrange(4, 40)):
        options["usage"] = usage(12_000 + 2_500 * step, chance.randrange(80, 900))
        if chance.random() < 0.6:
            session.tool("Read", {"file_path": f"/home/dev/{project}/part_{step}.py"}, CART, **options)
        else:
            failure = chance.choice(FAILURES).format(chance.randrange(5000, 6000)) if chance.random() < 0.25 else None
            session.tool("Bash", {"command": "make test"}, failure or "42 passed", bool(failure), **options)
        session.wait(seconds=chance.randrange(2, 40))
    edit = {"file_path": f"{session.cwd}/{name}", "old_string": "RETRIES = 1", "new_string": "RETRIES = 3"}
    change(session, edit, "TIMEOUT = 30\nRETRIES = 1\n", **options)
    commit(session, task, **options)
    session.reply("That is done, and the tests pass.", **options)
    return session


def write_history(machine, now):
    chance = random.Random(1)
    sessions = [chore(now - timedelta(hours=chance.uniform(9, 24 * 45)), chance) for _ in range(70)]
    bug = rounding_bug(now - timedelta(hours=1))
    fork = bug.fork().talk("What if we kept cents as integers?", "Then nothing is rounded until it is shown.")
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
