"""Random sequences of all that changes the evidence, compared after each step with a model of which words are held."""

import itertools
import os
import random
import re
import signal
import subprocess
import sys

import pytest

from asz_collector.annotations import storage
from asz_collector.store import open_store
from samples.claude import Session
from tests.support.evidence import held_bytes, owned, ship

# More seeds for a longer search: MODEL_SEEDS=50 pytest tests/store/test_model.py
SEEDS = range(int(os.environ.get("MODEL_SEEDS", "1")))
WORD = re.compile(r"(?:word|secret)\d+x")

KILLED_AT_A_COMMIT = """
import itertools, os, signal, sys
from sqlalchemy import Engine, event
from asz_collector.cli import main
commits = itertools.count(-int(sys.argv.pop(1)))
event.listen(Engine, "commit", lambda _: next(commits) or os.kill(os.getpid(), signal.SIGKILL))
main()
"""


class World:
    def __init__(self, machine, chance):
        self.machine, self.chance, self.numbers = machine, chance, itertools.count()
        self.files, self.patterns, self.kills = [], (), 0
        self.notes = {}  # The words of each session's annotations.
        self.held, self.gone, self.forgotten = {}, set(), set()  # The model: words by session, words, sessions.

    def asz(self, *arguments, status=0):
        """Now and then it is killed before one of its commits, and then run again, as a person would."""
        if self.kills < 3 and self.chance.random() < 0.3:
            command = [sys.executable, "-c", KILLED_AT_A_COMMIT, str(self.chance.randrange(3)), *arguments]
            done = subprocess.run(
                command, env=self.machine.env, cwd=self.machine.home, capture_output=True, check=False
            )
            self.kills += done.returncode == -signal.SIGKILL
        self.machine.asz(*arguments, status=status)

    def write(self, session):
        number = next(self.numbers)
        session.talk(f"word{number}x secret{number}x").write(self.machine.projects)

    def begin(self):
        self.files.append(Session(f"00000000-0000-4000-8000-{len(self.files):012}"))
        self.write(self.files[-1])

    def grow(self):
        self.write(self.chance.choice(self.files))
        self.ship()

    def rewrite(self):
        session = self.chance.choice(self.files)
        self.write(session)
        del session.lines[2:4]
        self.write(session)
        self.ship()

    def ship(self):
        owner, host = self.chance.choice(["", "", "ada"]), self.chance.choice([None, None, "renamed"])
        ship(self.machine, owner, host=host, each=self.chance.random() < 0.3, mask_patterns=self.patterns)
        for session in (it for it in self.files if it.id not in self.forgotten):
            if words := set(WORD.findall(session.files()[0].data.decode())) - self.gone:
                self.held.setdefault(session.id, set()).update(words)

    def adopt(self):
        self.asz("adopt", "ada")
        assert owned(self.machine) == [("ada", it) for it in sorted(self.held)]

    def export(self):
        self.machine.asz("export", "--all", "-o", "all.asz")

    def annotate(self):
        if self.held:
            (owner, session), number = self.chance.choice(owned(self.machine)), next(self.numbers)
            self.asz("annotate", f"{owner}:claude-code:{session}", "--note", f"word{number}x secret{number}x")
            self.notes.setdefault(session, set()).update((f"word{number}x", f"secret{number}x"))

    def import_(self):
        """It adds nothing, and can be at odds with what is stored by now."""
        if (self.machine.home / "all.asz").exists():
            self.asz("import", "all.asz", *self.chance.choice([(), ("--owner", "ada")]), status=None)

    def prune(self):
        self.asz("prune", "--older-than", "1d")
        self.gone.update(*self.held.values())
        self.held.clear(), self.notes.clear()

    def forget(self):
        if self.held:
            session = self.chance.choice(sorted(self.held))
            self.asz("forget", *(f"{owner}:claude-code:{it}" for owner, it in owned(self.machine) if it == session))
            self.forgotten.add(session), self.held.pop(session), self.notes.pop(session, None)
            self.begin()

    def remask(self):
        self.patterns = (r"secret\d+x",)
        self.machine.configure(mask_patterns=self.patterns)
        self.asz("remask")

    def rebuild(self):
        self.asz("rebuild")

    def unmasked(self, by_session):
        return {it for words in by_session.values() for it in words if not (self.patterns and "secret" in it)}

    def check(self):
        wanted, noted = self.unmasked(self.held), self.unmasked(self.notes)
        with open_store(self.machine.store) as store:
            assert set(WORD.findall(b"".join(held_bytes(store).values()).decode())) == wanted
            with store.read() as connection:
                notes = [it.text for key in storage.annotated(connection) for it in storage.of(connection, key)]
        assert set(WORD.findall(" ".join(notes))) == noted
        assert {it for _, it in owned(self.machine)} == self.held.keys()
        for number in self.chance.sample(range(next(self.numbers)), 1):
            for word in (f"word{number}x", f"secret{number}x"):
                assert bool(self.machine.json("search", word)["hits"]) == (word in wanted | noted)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_store_holds_what_the_model_does(any_store, seed):
    world = World(any_store, random.Random(f"{seed} {'://' in any_store.store}"))
    world.begin(), world.begin(), world.ship()
    steps = (
        ["grow", "rewrite", "annotate"] * 4
        + ["ship", "adopt", "export", "import_", "prune", "forget"] * 2
        + ["remask", "rebuild"]
    )
    world.chance.shuffle(steps)

    for step in steps:
        print(step)
        getattr(world, step)()
        world.check()

    assert any_store.json("verify")["problems"] == []
