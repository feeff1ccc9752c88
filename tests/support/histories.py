"""Histories that several tests share."""

from samples.claude import Session, text
from samples.codex import Rollout, shell


def busy_session(**options):
    """A tool loop with a failure, a child, a background child, a compaction and a spilled result."""
    session = Session(**options)
    session.prompt("Fix the cart.")
    session.tool("Bash", {"command": "pytest"}, "assert quokka_total == 3", error=True)
    with session.agent("Check the tax.") as child:
        child.tool("Read", {"file_path": "tax.py"}, "RATE = 0.2  # wombat")
        child.reply("The tax is right.")
    session.reply("Fixed.", thinking="Rounding, perhaps.")
    session.prompt([text("Now the docs.")])
    with session.agent("Read the docs.", background=True) as child:
        child.reply("They are fine.")
    session.compact()
    session.spill("cat big.log", "line\n" * 3000 + "the last line, numbat")
    session.reply("Nothing to change.")
    return session


def codex_thread(*version):
    rollout = Rollout(*version)
    rollout.ask("List the files.")
    rollout.call(shell("ls", "cart.py"), usage=(100, 10))
    rollout.call(say="There is one.", usage=(150, 5))
    rollout.finish()
    return rollout


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def dialogue(server, session, **query):
    return [(talk["input"], talk["reply"]) for talk in server.get(f"/api/sessions/{session}/talks", **query)["talks"]]


def steps(server, session, **query):
    return server.get(f"/api/sessions/{session}/steps", **query)["steps"]
