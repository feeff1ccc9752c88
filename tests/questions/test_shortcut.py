"""A command asks the asz that has its store open, and reads the store itself whenever that one cannot answer."""

import signal
import stat
from pathlib import Path

from samples.claude import Session


def listed(machine, **env):
    """The output of `asz list`, and whether the command loaded the store's libraries."""
    done = machine.run("asz", "list", PYTHONPROFILEIMPORTTIME="1", **env)
    return done.stdout, "sqlalchemy" in done.stderr


def test_a_running_asz_answers_only_while_its_answer_is_the_same(central):
    central.collect(Session().talk("Hello."))
    table, _ = listed(central)
    server = central.serve()

    assert listed(central) == (table, False)
    assert stat.S_IMODE(Path(central.store, "asz.sock").stat().st_mode) == 0o600
    assert listed(central, ASZ_MEANING_MODEL="another") == (table, True)
    assert "not found" in central.asz("show", "nope-nope", status=1).stderr
    server.process.send_signal(signal.SIGSTOP)
    assert listed(central) == (table, True)
    server.stop(signal.SIGKILL)
    assert listed(central) == (table, True)
