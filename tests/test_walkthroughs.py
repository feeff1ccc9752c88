"""Runs the commands of docs/start/, and checks that they print what the pages show."""

import re
import shlex
import string
from datetime import UTC, datetime, timedelta
from pathlib import Path

from samples import demo_history
from samples.inprocess import run_asz
from samples.processes import Server, eventually
from tests.support.repository import Repository

ROOT = Path(__file__).parents[1]


def comparable(line):
    """Leaves out the layout, and numbers and ids, since those depend on the clock, the ports and the list of prices."""
    return " ".join(re.sub(r"\b(?:[0-9a-f]{7,}|[0-9]+(?:[.,][0-9]+)*(?: m?s)?)\b", "N", line).split())


def missing_lines(shown, printed):
    """`...` on a page stands for any text."""
    lines = [comparable(it) for it in printed.splitlines()]
    patterns = {it: ".*".join(map(re.escape, comparable(it).split("..."))) for it in shown.splitlines() if it}
    return [it for it, pattern in patterns.items() if not any(re.fullmatch(pattern, line) for line in lines)]


class Terminal:
    """Knows as much of a shell as the pages use. A server gets free ports in place of the documented ones."""

    def __init__(self, machine, folder=None):
        self.machine, self.folder, self.server, self.variables = machine, folder or machine.home, None, {}

    def follow(self, page):
        text = (ROOT / "docs" / "start" / page).read_text(encoding="utf-8")
        steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)", text)
        assert len(steps) > 4
        for command, shown in steps:
            printed = self.type(command)
            assert missing_lines(shown, printed) == [], f"$ {command}\n{printed}"

    def type(self, line):
        if assignment := re.fullmatch(r"(\w+)=\$\((.*)\)", line):
            self.variables[assignment[1]] = self.run(shlex.split(assignment[2]), {}).stdout.strip()
            return ""
        if self.server:
            line = line.replace("127.0.0.1:8787", self.server.http).replace("127.0.0.1:4317", self.server.grpc)
        words = shlex.split(string.Template(line).substitute(self.variables), comments=True)
        if words[0] == "export":
            self.machine.env |= dict(it.split("=", 1) for it in words[1:])
            return ""
        if words[:2] in (["asz", "view"], ["asz", "serve"]):
            return self.start([it for it in words[1:] if it != "&"])
        env = dict([words.pop(0).split("=", 1)] if "=" in words[0] else [])
        done = self.run(words, env)
        return done.stdout + done.stderr

    def run(self, words, env):
        if words == ["asz", "alerts"]:
            eventually(lambda: self.server.get("/api/alerts")["alerts"])
        if words[0] == "asz":
            done = run_asz(words[1:], self.folder, self.machine.env | env)
        else:
            done = self.machine.run(*words, **env)
            self.server.settle()
        assert done.returncode == 0, done
        return done

    def start(self, arguments):
        self.server = Server(self.machine, arguments, token=self.variables.get("LEAD"))
        self.machine.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://{self.server.grpc}"
        self.machine.env["ASZ_COLLECTOR"] = self.server.grpc
        return self.machine.log.read_text()


def test_on_a_laptop(laptop):
    now = datetime.now(UTC)
    demo_history.write_history(laptop, now)
    laptop.collect()
    shop = Repository(laptop.home / "shop", {})
    shop.put("cart.py", demo_history.CART)
    shop.commit("Add the cart", now - timedelta(days=90))
    shop.run("git switch -qc fix/rounding")
    shop.put("cart.py", demo_history.CART.replace(demo_history.PER_LINE, demo_history.ONCE))
    shop.commit("Round the tax once")

    Terminal(laptop, shop.folder).follow("laptop.md")


def test_for_a_team(laptop):
    demo_history.write_history(laptop, datetime.now(UTC))

    Terminal(laptop).follow("team.md")


def test_for_a_langgraph_app(laptop):
    (laptop.home / "examples").symlink_to(ROOT / "examples")

    Terminal(laptop).follow("app.md")
