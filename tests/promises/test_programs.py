"""A program written against a release keeps working."""

import json
import os

import pytest

from tests.promises import released, surface
from tests.support.histories import busy_session, codex_thread, dialogue

# The changelog names these aliases and internal helpers as removed or changed.
REMOVED = {"Pipeline.partner", "tokens.find_valid", "queue.as_they_stand"}
REMOVED |= {f"config.{it}" for it in ("default_file", "file_in", "given_values")}
REMOVED |= {f"Store.{it}" for it in ("glance", "create_index", "index", "unindex", "clear_index", "documents_with")}


def call_breaks(before, now):
    """Why some call that fitted the parameters `before` does not fit those `now`."""
    by_name = {name for name, _, can_be_named, _ in now if can_be_named}
    places = [name for name, has_place, *_ in now if has_place]
    old_places = [it for it in before if it[1]]
    yield from (f"lost {name}" for name, _, can_be_named, _ in before if can_be_named and name not in by_name)
    for place, (name, _, can_be_named, _) in enumerate(old_places):
        if place >= len(places) or (can_be_named and places[place] != name):
            yield f"moved {name}"
    needed = {name for name, *_, is_needed in before if is_needed}
    needed |= {name for name, old in zip(places, old_places, strict=False) if old[3]}
    yield from (f"needs {name}" for name, *_, is_needed in now if is_needed and name not in needed)


def breaks(module, name, before):
    try:
        value = surface.load(module, name)
    except (ImportError, AttributeError):
        yield "gone"
        return
    yield from call_breaks(before["parameters"], surface.parameters(value))
    for member, parameters in before["members"].items():
        if f"{name}.{member}" in REMOVED:
            continue
        if hasattr(value, member):
            yield from (f"{member} {it}" for it in call_breaks(parameters, surface.parameters(getattr(value, member))))
        else:
            yield f"{member} is gone"


@pytest.fixture(scope="module")
def offered(tmp_path_factory):
    released_tree = released.unpack("0.2.0", tmp_path_factory.mktemp("released"))
    return json.loads(released.python(released_tree, "-P", surface.__file__, env=dict(os.environ)))


def test_every_released_name_takes_the_calls_that_it_took(offered):
    found = [f"{module}.{name}: {it}" for module, name, before in offered for it in breaks(module, name, before)]

    assert len(offered) > 70
    assert not found, "\n".join(found)


def test_a_changed_signature_is_noticed():
    def found(before, now):
        return list(call_breaks(surface.parameters(before), surface.parameters(now)))

    assert found(lambda a, b=1: 0, lambda a, b=1, c=2, *, d=3: 0) == []
    assert found(lambda a, b=1: 0, lambda a, c=2, b=1: 0) == ["moved b"]
    assert found(lambda a, *, b=1: 0, lambda a, *, c: 0) == ["lost b", "needs c"]


def test_the_released_agent_ships_to_this_collector(version, central, laptop, tmp_path):
    released_tree = released.unpack(version, tmp_path / "released")
    token = central.token("ada", "ingest")
    server = central.serve(token=central.token("lead", "read"))
    program = "import asz_agent.cli as it, sys; assert it.__file__.startswith(sys.argv.pop(1)); it.main()"

    def ship():
        arguments = ("-c", program, released_tree, "--once", "--collector", server.grpc)
        released.python(released_tree, *arguments, env=laptop.env | {"ASZ_TOKEN": token}, cwd=laptop.home)

    session = busy_session()
    session.write(laptop.projects), codex_thread().write(laptop.codex)
    ship()
    session.talk("One more.", "Gladly.").write(laptop.projects)
    ship()

    laptop.collect()
    assert server.settle() == laptop.json("stats")
    assert dialogue(server, session.id)[-1] == ("One more.", "Gladly.")
