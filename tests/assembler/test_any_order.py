"""However evidence is cut, repeated and interleaved, the result is that of one full assembly."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

from samples.claude import Session
from tests.dialects.claude_code.reading import pieces
from tests.support.assembling import assemble
from tests.support.inprocess import Desk


def delegate(session, background):
    with session.agent("Look into it.", background=background) as child:
        child.tool("Grep", {"pattern": "x"}, "x.py")
        child.reply("Found.")


def rewind(session):
    session.leaf = session.lines[0]["uuid"]
    session.prompt("Instead, this.")


MOVES = [
    lambda session: session.prompt("Go on."),
    lambda session: session.reply("Done.", thinking="Hm."),
    lambda session: session.tool("Bash", {"command": "make"}, "no", error=True),
    lambda session: session.request("Read", {"file_path": "never.py"}),
    lambda session: session.spill("cat log", "long\n" * 50),
    lambda session: session.compact(),
    lambda session: session.interrupt(),
    lambda session: session.api_error(),
    lambda session: session.command("/usage", "42"),
    lambda session: session.wait(hours=1),
    lambda session: session.workflow({"One.": "1", "Two.": "2"}),
    lambda session: session.child().prompt("Nobody asked."),
    lambda session: delegate(session, background=False),
    lambda session: delegate(session, background=True),
    rewind,
]


@st.composite
def sessions(draw):
    session = Session(id="00000000-0000-4000-8000-00000000a55e")
    session.prompt("Begin.")
    for move in draw(st.lists(st.sampled_from(MOVES), max_size=12)):
        move(session)
    return session


def interleaved(whole, chance):
    """Each file in its own order, some lines at a time."""
    left = [(key, data.splitlines(keepends=True) if is_lines else [data]) for key, data, is_lines in whole]
    while left := [(key, lines) for key, lines in left if lines]:
        key, lines = chance.choice(left)
        count = chance.randint(1, 4)
        yield key, b"".join(lines[:count])
        del lines[:count]


def plain(assembled):
    return {
        session: {name: dict(items) for name, items in it.structure.collections().items()}
        for session, it in assembled.items()
    }


@settings(max_examples=200)
@given(sessions(), st.randoms(use_true_random=False))
def test_any_batching_and_interleaving_gives_the_same_structure(session, chance):
    whole = pieces(session)
    cut = interleaved([(source, data, data.endswith(b"}\n")) for source, data in whole], chance)

    assert plain(assemble(cut)) == plain(assemble(whole))


@settings(max_examples=15)
@given(sessions(), st.randoms(use_true_random=False))
def test_a_store_that_is_fed_piece_by_piece_equals_one_that_reads_it_all(tmp_path_factory, session, chance):
    family = [session, session.fork(id="00000000-0000-4000-8000-00000000f04c").talk("In the fork.")]
    files = [(file.path, file.data, file.path.endswith(".jsonl")) for member in family for file in member.files()]
    with (
        contextlib.closing(Desk(tmp_path_factory.mktemp("pieces"))) as gradual,
        contextlib.closing(Desk(tmp_path_factory.mktemp("whole"))) as at_once,
    ):
        for path, data in interleaved(files, chance):
            (gradual.projects / path).parent.mkdir(parents=True, exist_ok=True)
            with (gradual.projects / path).open("ab") as file:
                file.write(data)
            if chance.random() < 0.2:
                # With nothing remembered, the files are offered from their first byte again.
                (gradual.store.folder / "seen-files.zst").unlink(missing_ok=True)
                gradual.restart()
            gradual.collect()
        for member in family:
            member.write(at_once.projects)
        at_once.collect()

        assert gradual.problems() == []
        assert gradual.stats(by="tool") == at_once.stats(by="tool")
