"""Outputs that fail, and backups that are restored."""

import resource
import subprocess
from pathlib import Path

import pytest

from asz_collector.access import people
from asz_collector.core.settings import Settings
from asz_collector.store import open_store
from samples.claude import Session
from samples.processes import BIN
from tests.support.evidence import holds, owned, ship


def with_small_files(machine, *arguments):
    """Runs a command that cannot write past the first 40 kB of a file, as on a disk that fills up."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    options = {"cwd": machine.home, "env": machine.env, "capture_output": True, "text": True}
    return subprocess.run([BIN / "asz", *arguments], preexec_fn=limit, check=False, **options)


def sign_in(machine, name):
    claims = {"iss": "https://login.example", "sub": name, "email": name, "email_verified": True}
    with open_store(machine.store) as store:
        people.admit_identity(store, Settings(sso_roles={"member": ("*",)}), claims)


def states(machine):
    tokens = {it["name"]: it["state"] for it in machine.json("token", "list")["tokens"]}
    return tokens | {it["owner"]: it["state"] for it in machine.json("people", "list")["people"] if it["identity"]}


def test_a_failed_export_or_backup_leaves_what_was_there(laptop):
    laptop.collect(session := Session().talk("Long. " * 20_000))
    (out := laptop.home / "out").mkdir()
    laptop.asz("export", session.id, "-o", "out/page.html")
    before = (out / "page.html").read_bytes()
    assert (out / "page.html").stat().st_mode & 0o777 == 0o600

    export = with_small_files(laptop, "export", session.id, "-o", "out/page.html")
    backup = with_small_files(laptop, "backup", "out/copy.db")

    assert (export.returncode, backup.returncode) == (1, 1)
    assert "cannot write the backup to out/copy.db" in backup.stderr
    assert {it.name: it.read_bytes() for it in out.iterdir()} == {"page.html": before}


def restored_copy(machine, new_machine, request):
    if "://" in machine.store:
        cluster = request.getfixturevalue("cluster")
        return new_machine("restored", cluster.new_database(f"--template={machine.store.rpartition('/')[2]}"))
    restored = new_machine("restored")
    Path(restored.store).mkdir()
    machine.asz("backup", Path(restored.store, "asz.db"))
    return restored


@pytest.mark.parametrize("any_store", ["sqlite", "postgresql"], indirect=True)
def test_a_restored_backup_revives_nothing(any_store, new_machine, request):
    kept, forgotten, later = Session().talk("Kept."), Session().talk("An axolotl."), Session().talk("A bilby.")
    pruned = Session(cwd="/home/dev/lab").talk("A numbat.")
    for session in (kept, forgotten, pruned):
        session.write(any_store.projects)
    ship(any_store, "ada")
    for name in ("stays", "leaked"):
        any_store.token(name, "read")
    sign_in(any_store, "leaver@example.org"), sign_in(any_store, "stayer@example.org")
    restored = restored_copy(any_store, new_machine, request)
    later.write(any_store.projects)
    ship(any_store, "ada")
    any_store.token("newer", "read"), any_store.asz("token", "revoke", "leaked")
    any_store.asz("people", "remove", "leaver@example.org")
    any_store.asz("forget", forgotten.id, later.id), any_store.asz("prune", "--project", "lab")

    said = restored.asz("recover", "--replaces", any_store.store).stderr
    ship(any_store, "ada", to=restored)

    assert "1 token revoked, 1 person removed, 1 session forgotten and 1 pruned" in said
    assert (states(restored), owned(restored)) == (states(any_store), [("ada", kept.id)])
    assert not any(holds(restored, it) for it in ("axolotl", "bilby", "numbat"))
    assert restored.json("audit", "--action", "token.revoke") == any_store.json("audit", "--action", "token.revoke")
    assert "0 tokens revoked, 0 people removed" in restored.asz("recover", "--replaces", any_store.store).stderr
    assert restored.json("verify")["problems"] == []


@pytest.mark.parametrize(("decision", "state"), [("revoke", "revoked"), ("keep", "valid")])
def test_without_the_replaced_store_it_lists_the_credentials_and_asks(laptop, decision, state):
    laptop.token("ci", "read"), sign_in(laptop, "ada@example.org")

    asked = laptop.asz("recover", "--replaces", "lost", status=1)
    assert ("token ci (scope read" in asked.stdout, "person ada@example.org" in asked.stdout) == (True, True)
    assert ("--tokens revoke" in asked.stderr, (laptop.home / "lost").exists()) == (True, False)

    laptop.asz("recover", "--tokens", decision)
    assert states(laptop)["ci"] == state
