"""The reader's contract: batching and the order of sources do not matter, and an append gives only what is new."""

from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from asz_collector.core import units
from asz_collector.core.sources import SessionName
from asz_collector.dialects.claude_code import DIALECT
from samples.claude import IMAGE, encode, text
from tests.dialects.claude_code.exporting import exported_session
from tests.dialects.claude_code.reading import piece, pieces


def busy_session(session=None):
    session = session or exported_session()[0]
    session.note("queue-operation", operation="enqueue", content="Also this.")
    session.prompt([text("<ide_selection>x</ide_selection>"), IMAGE, text("Look.")], promptId="p1")
    session.note("queue-operation", operation="remove")
    session.tool("MultiEdit", {"file_path": "a", "edits": [{"old_string": "1", "new_string": "2"}]}, id="msg_1")
    session.tool("TodoWrite", {"todos": [{"content": "Test"}]}, [text("Saved.")], id="msg_1")
    session.spill("make", "output")
    session.workflow({"Read.": "ok"})
    with session.agent("Wait.", background=True) as child:
        child.spill("make test", "more output")
    session.attach("queued_command", prompt=[text("And this.")], commandMode="prompt")
    session.add("system", subtype="api_error", error={"status": 500, "error": {"message": "Broken"}})
    session.compact(trigger="manual")
    session.note("summary", summary="Work", leafUuid=session.leaf)
    return session


def units_by_source(evidence):
    """A document that comes twice is a new generation."""
    joined, documents = defaultdict(bytes), []
    for source, data in evidence:
        if source.kind in ("sidecar", "tool-result", "manifest", "script"):
            documents.append((source, [b"{}", data]))
        else:
            joined[source] += data
    generations = [*documents, *((source, [data]) for source, data in joined.items())]
    return {
        source: [list(units.split(source, number, 0, data)) for number, data in enumerate(versions)]
        for source, versions in generations
    }


def read_all(session_id, batches, asks=lambda: False):
    reader, held = DIALECT.reader(SessionName("claude-code", session_id)), {}

    def gather():
        for section in reader.sections():
            earlier = [] if section.replaces or section.key not in held else held[section.key][-1]
            # A copy, so that a record which is changed after it was given shows up.
            held[section.key] = (section.order, section.copy_of, earlier + [repr(it) for it in section.records])

    for source, batch in batches:
        reader.read(source, batch)
        if asks():
            gather()
    gather()
    return {key: section for key, section in held.items() if section[-1]}


def evidence(with_files):
    session, export = exported_session()
    busy_session(session)
    session.lines.insert(3, b'{"type":"us' + encode([{"type": "new", "sessionId": session.id}]).strip())
    silent = session.child()
    silent.reply("Ready.")
    session.children.remove(silent)
    session.result(session.request("Task", {}), "Ready.", agentId=silent.agent_id)
    files = [
        *pieces(session),
        piece("flat-agent", silent.agent_id, encode(silent.lines)),
        piece("transcript", session.id, encode(session.lines[:9]), copy=1),
    ]
    return session.id, units_by_source((files if with_files else []) + export.spans + export.logs)


EVIDENCE = [evidence(with_files) for with_files in (True, False)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(EVIDENCE), st.randoms(use_true_random=True))
def test_batching_and_the_order_of_sources_do_not_matter(case, random):
    session_id, sources = case
    waiting = {source: [list(generation) for generation in generations] for source, generations in sources.items()}
    batches = []
    while waiting:
        source = random.choice(list(waiting))
        generation, size = waiting[source][0], random.choice([1, 1, 2, 7, 100])
        batches.append((source, generation[:size]))
        del generation[:size]
        waiting[source] = [rest for rest in waiting[source] if rest]
        if not waiting[source]:
            del waiting[source]

    at_once = [(source, generation) for source, generations in sources.items() for generation in generations]
    assert read_all(session_id, batches, lambda: random.random() < 0.7) == read_all(session_id, at_once)


def test_an_append_gives_only_its_own_records():
    session, export = exported_session()
    reader = DIALECT.reader(SessionName("claude-code", session.id))
    for source, generations in units_by_source(pieces(busy_session(session)) + export.spans + export.logs).items():
        reader.read(source, generations[-1])
    assert reader.sections()

    size = len(encode(session.lines))
    source, data = piece("transcript", session.id, encode(session.talk("More.").lines[-2:]))
    reader.read(source, list(units.split(source, 0, size, data)))
    [section] = reader.sections()
    assert (section.replaces, [record.kind for record in section.records]) == (False, ["input", "response"])
    assert not reader.sections()
