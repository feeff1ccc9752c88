"""Sessions whose records lie in one source: threads in one trace, and titles in another session's file."""

import io
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from asz_collector.evidence import reading
from asz_collector.ingest import bundles
from asz_collector.web.app import ROUTES
from samples.claude import Session
from samples.processes import request
from samples.spans import START_NS, Thread, attributes, post
from tests.support.evidence import hits, holds, owned
from tests.support.histories import all_bytes, dialogue
from tests.support.routes import address

TRACE = b"\x07" * 16


def in_trace(thread, word, trace=TRACE):
    """A turn, with a span below its root that names no thread."""
    spans = thread.turn(f"A {word}?", f"The {word}.")
    helper = Span(span_id=spans[-1].span_id[::-1], parent_span_id=spans[-1].span_id, name="lookup")
    helper.start_time_unix_nano = helper.end_time_unix_nano = START_NS
    helper.attributes.extend(attributes({"db.query": f"select {word}"}))
    for span in (helper, *spans):
        span.trace_id = trace
    return [helper, *spans]


def post_log(server, span, text, token="", event="gen_ai.user.message"):
    message = ExportLogsServiceRequest()
    record = {"trace_id": span.trace_id, "span_id": span.span_id, "event_name": event}
    message.resource_logs.add().scope_logs.add().log_records.add(**record, body={"string_value": text})
    headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {token}"}
    assert request(server.otlp_http, "POST", "/v1/logs", message.SerializeToString(), headers).status == 200


def unpacked(bundle):
    return b"".join(reading.decompress(it.data, it.length) for it in bundles.read(io.BytesIO(bundle)) if not it.gap)


def raw_records(server, session, bundle, token):
    """What /record gives for each record in the bundle, and for each whole block."""
    sources = server.get(f"/api/sessions/{session}/sources")["sources"]
    ids = {(it["kind"], it["name"]): it["id"] for it in sources}
    texts = []
    for batch in bundles.read(io.BytesIO(bundle)):
        data, places, at = reading.decompress(batch.data, batch.length), [(0, batch.length)], 0
        while at < len(data):
            is_line = batch.source.runtime != "otlp"
            start = at if is_line else at + 4
            length = data.index(b"\n", at) - at if is_line else int.from_bytes(data[at:start], "big")
            places.append((start, length))
            at = start + length + is_line
        for start, length in places if (source := ids.get((batch.source.kind, batch.source.name))) else ():
            where = {"source": source, "offset": batch.offset + start, "length": length}
            texts.append(server.request(f"/api/sessions/{session}/record", token=token, **where).body)
    return b"".join(texts)


def test_a_shared_session_gives_no_record_of_another(central, laptop, new_machine):
    sender, guest = central.token("ada", "ingest"), central.token("bob", "read", "--owner", "bob")
    server = central.serve(token=central.token("admin", "admin"))
    kept, private = in_trace(Thread("a-shared"), "quokka"), in_trace(Thread("b-private"), "axolotl")
    post(server, kept + private, Authorization=f"Bearer {sender}")
    post_log(server, kept[1], "logged quokka", sender), post_log(server, private[1], "logged axolotl", sender)
    post_log(server, private[1], "an axolotl of no known kind", sender, "gen_ai.custom")
    earlier, holder = Session().talk("First."), Session().talk("A quokka?")
    holder.lines[:0] = [
        {"type": "summary", "summary": "The axolotl plan", "leafUuid": earlier.leaf},
        {"type": "summary", "summary": "Its own title", "leafUuid": holder.leaf},
    ]
    earlier.write(laptop.projects), holder.write(laptop.projects)
    laptop.ship(server, ASZ_TOKEN=sender)
    server.settle()
    central.asz("export", "--all", "-o", "all.asz")
    everything = (central.home / "all.asz").read_bytes()
    assert all(it in unpacked(everything) for it in (b"The axolotl plan", b"select axolotl", b"logged axolotl"))

    for session, own in (("a-shared", b"logged quokka"), (holder.id, b"Its own title")):
        assert server.request(f"/api/sessions/{session}/shares", "POST", b'{"name": "bob"}').status == 200
        bundle = server.request(f"/api/sessions/{session}/export", token=guest, format="bundle").body
        for given in (unpacked(bundle), raw_records(server, session, everything, guest)):
            assert (own in given, b"axolotl" in given) == (True, False)
        names = {"id": session, "session_id": session, "stream": "main", "q": "axolot"}
        reading_routes = [it for it in ROUTES if it.method == "GET" and it.scope]
        assert [
            it.path for it in reading_routes if b"axolotl" in server.request(address(it, names), token=guest).body
        ] == []
        (home := new_machine(session)).home.joinpath("one.asz").write_bytes(bundle)
        home.asz("import", "one.asz")
        assert (owned(home), hits(home, "quokka") > 0, home.json("verify")["problems"]) == ([("", session)], True, [])
        assert home.json("stats")["unreadable_records"] == 0

    central.asz("restore", holder.id, "--to", "back", "--url", server.url, ASZ_TOKEN=server.token)
    assert b"The axolotl plan" in all_bytes(central.home / "back")


@pytest.mark.parametrize("doomed", ["a-doomed", "z-doomed"])
def test_forget_removes_a_thread_from_the_traces_that_it_shares(any_store, doomed):
    server, stays, goes = any_store.serve(), Thread("kept"), Thread(doomed)
    post(server, in_trace(stays, "quokka") + (spans := in_trace(goes, "axolotl")))
    post_log(server, spans[1], "logged axolotl")
    server.settle()

    any_store.asz("forget", doomed)
    assert not holds(any_store, "axolotl")
    post(server, spans), post_log(server, spans[2], "late axolotl")
    later = b"\x08" * 16
    post(server, in_trace(goes, "axolotl", later) + in_trace(stays, "bilby", later))
    server.settle()

    assert dialogue(server, "kept") == [("A quokka?", "The quokka."), ("A bilby?", "The bilby.")]
    assert (holds(any_store, "axolotl"), holds(any_store, "select quokka")) == (False, True)
    any_store.asz("rebuild")
    assert (owned(any_store), any_store.json("verify")["problems"]) == ([("", "kept")], [])


def test_a_rebuild_removes_the_spans_that_an_earlier_release_left(laptop, monkeypatch):
    server = laptop.serve()
    post(server, in_trace(Thread("kept"), "quokka") + in_trace(Thread("doomed"), "axolotl"))
    server.settle(), server.stop()
    with monkeypatch.context() as patched:
        patched.setattr("asz_collector.ingest.removing.remove_forgotten_spans", lambda *_: None)
        laptop.asz("forget", "doomed")
    laptop.asz("export", "kept", "-o", "kept.asz")
    assert (holds(laptop, "axolotl"), b"axolotl" in unpacked((laptop.home / "kept.asz").read_bytes())) == (True, False)

    laptop.asz("rebuild"), laptop.asz("erase")

    assert not holds(laptop, "axolotl")
    assert b"axolotl" not in all_bytes(Path(laptop.store))
