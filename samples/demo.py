"""`make demo`: a month of made-up history, served from a temporary folder."""

import contextlib
import os
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from samples.claude import Session
from samples.codex import Rollout, shell
from samples.hermes import StateDb, exchange

CART = "def total(items, rate):\n    return sum(round(item.price * (1 + rate), 2) for item in items)\n"
PER_LINE = "    return sum(round(item.price * (1 + rate), 2) for item in items)"
ONCE = "    net = sum(item.price for item in items)\n    return round(net * (1 + rate), 2)"
FAILURE = "FAILED tests/test_cart.py::test_three_items - assert 35.64 == 35.65\n1 failed, 41 passed in 0.82s"
CHORES = {
    "shop": ["Add a coupon field to the checkout", "Why is the order page slow?", "Upgrade the payment client"],
    "billing": ["Retry webhooks with backoff", "Write the migration for invoices", "Fix the flaky ledger test"],
    "handbook": ["Find the broken links", "Rewrite the on-call page"],
}


def usage(context, output=300):
    cache = {"cache_read_input_tokens": context, "cache_creation_input_tokens": 1200}
    return {"input_tokens": 8, "output_tokens": output, **cache}


def rounding_bug(start):
    session = Session(start=start, git_branch="fix/rounding")
    session.title("Cart totals are a cent off")
    session.prompt("Some carts are one cent off from the invoice. Find out why, and fix it.")
    session.tool("Bash", {"command": "pytest tests/test_cart.py -q"}, FAILURE, error=True, usage=usage(14_000))
    session.tool("Read", {"file_path": "/home/dev/shop/cart.py"}, CART, usage=usage(16_000))
    with session.agent("How does billing round tax?", "Check the invoice code") as child:
        child.tool("Grep", {"pattern": "round\\(", "path": "billing"}, "billing/invoice.py:31", usage=usage(9_000))
        child.tool("Read", {"file_path": "billing/invoice.py"}, "tax = round(net * rate, 2)", usage=usage(11_000))
        child.reply("Billing rounds once, on the net sum.", usage=usage(12_000))
    edit = {"file_path": "/home/dev/shop/cart.py", "old_string": PER_LINE, "new_string": ONCE}
    session.tool("Edit", edit, "The file has been updated.", usage=usage(21_000))
    session.tool("Bash", {"command": "pytest -q"}, "42 passed in 0.91s", usage=usage(24_000))
    answer = "The cart rounded tax **on each line**, and the invoice rounds once. Both now round once."
    session.reply(answer, thinking="The two must round at the same point.", usage=usage(26_000))
    session.wait(minutes=25)
    session.prompt("Have the other places that round money reviewed.")
    session.workflow({f"Review rounding in {name}.py": "It rounds once." for name in ("refunds", "coupons", "export")})
    session.compact("The cart now rounds once. Three reviews found nothing.")
    session.reply("`refunds.py`, `coupons.py` and `export.py` all round once.", usage=usage(7_000))
    return session


def chore(start, chance):
    project = chance.choice(list(CHORES))
    session = Session(cwd=f"/home/dev/{project}", start=start)
    session.prompt(chance.choice(CHORES[project]))
    options = {"model": chance.choice(["claude-sonnet-4-5", "claude-sonnet-4-5", "claude-opus-4-5"])}
    for step in range(chance.randrange(4, 40)):
        options["usage"] = usage(12_000 + 2_500 * step, chance.randrange(80, 900))
        if chance.random() < 0.6:
            session.tool("Read", {"file_path": f"/home/dev/{project}/part_{step}.py"}, CART, **options)
        else:
            failed = chance.random() < 0.3
            session.tool("Bash", {"command": "make test"}, FAILURE if failed else "42 passed", failed, **options)
        session.wait(seconds=chance.randrange(2, 40))
    session.reply("That is done, and the tests pass.", **options)
    return session


def write_history(home):
    """Returns the variables that point asz at it."""
    chance, now = random.Random(1), datetime.now(UTC)
    sessions = [chore(now - timedelta(hours=chance.uniform(5, 24 * 45)), chance) for _ in range(70)]
    for session in (*sessions, rounding_bug(now - timedelta(hours=1))):
        session.write(home / "claude" / "projects")
    rollout = Rollout()
    rollout.ask("Which tests are slowest?")
    rollout.call(shell("pytest --durations=1", "2.31s tests/test_ledger.py::test_year_end"))
    rollout.call(say="`test_year_end` takes 2.3 s.")
    rollout.finish()
    rollout.write(home / "codex")
    with contextlib.closing(StateDb(home / "hermes")) as hermes:
        hermes.start("standup")
        hermes.append("standup", *exchange("Sum up yesterday's commits.", "Two fixes to billing, and one to the cart."))
    folders = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "HERMES_HOME": "hermes"}
    return {name: str(home / folder) for name, folder in (folders | {"ASZ_SESSION_DATA": "other"}).items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, contextlib.suppress(KeyboardInterrupt):
        folder = Path(temporary)
        # An empty settings file, so that no `roots` of the user's bring real history in.
        (folder / "asz.yaml").write_text("host: laptop\n")
        command = [Path(sys.executable).with_name("asz"), "view", "--store", folder / "store", *sys.argv[1:]]
        subprocess.run(command, cwd=folder, env=os.environ | write_history(folder), check=False)
