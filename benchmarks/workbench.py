"""What the benchmarks of one run share."""

import itertools
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.corpus import write_history
from samples.processes import Machine


@dataclass
class Workbench:
    folder: Path
    runs: int
    peer: Path | None
    given_history: Path | None
    given_large_history: Path | None
    reviewed: tuple[Path, str] | None = None  # A working copy, and a range of commits that the history made.
    _numbers: itertools.count = field(default_factory=itertools.count)

    def machine(self, history=None, store=None):
        machine = Machine(self.folder / f"machine-{next(self._numbers)}", store)
        machine.projects.mkdir(parents=True)
        if history:
            machine.env["CLAUDE_CONFIG_DIR"] = str(history)
        return machine

    @cached_property
    def history(self):
        return self.given_history or self._generate(110)

    @cached_property
    def large_history(self):
        return self.given_large_history or self._generate(1100)

    @cached_property
    def large_store(self):
        machine = self.machine(self.large_history)
        machine.run("asz", "collect", "--once")
        return machine.store

    def copy_large_store(self, machine):
        shutil.copytree(self.large_store, machine.store, ignore=shutil.ignore_patterns("*.sock"))

    def _generate(self, megabytes):
        folder = self.folder / f"history-{megabytes}"
        write_history(folder / "projects", megabytes)
        return folder
