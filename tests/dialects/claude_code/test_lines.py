"""Damaged and unusual lines lose only what cannot be read."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samples.claude import Session, encode
from tests.dialects.claude_code.reading import ANSWERED, loose_ends, only, piece, pieces, steps_of, texts
from tests.dialects.claude_code.test_reader import busy_session

TWO_TALKS = [("prompt", [ANSWERED])] * 2


@pytest.fixture
def lines():
    return encode(Session().talk("Größe?", "A\u2028B").talk("Two.").lines).split(b"\n")[:-1]


def read_bytes(data):
    """The file has another name than its lines give, which changes no step."""
    return only([piece("transcript", "s", data)])


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: b"\r\n".join(lines) + b"\r\n",
        lambda lines: "\ufeff".encode() + encode(lines),
        lambda lines: b"\n \n".join(lines) + b"\n\n",
        lambda lines: b"".join(lines) + b"\n",
        lambda lines: encode([b"\0\0\0" + line for line in lines]),
    ],
    ids=["CRLF", "BOM", "blank lines", "joined", "NUL padding"],
)
def test_saved_differently_it_reads_the_same(lines, save):
    it = read_bytes(save(lines))
    assert it.outline() == TWO_TALKS
    assert (texts(it, "input"), texts(it, "text")) == (["Größe?", "Two."], ["A\u2028B", "Done."])
    assert loose_ends(it) == []


@pytest.mark.parametrize("torn", [b'{"type":"user","mess', b'{"message":{"content":[{"type":"text","text":"x"}'])
def test_the_record_after_a_torn_one_is_read(lines, torn):
    lines[2] = torn + lines[2]
    it = read_bytes(encode(lines))
    assert (it.outline(), loose_ends(it)) == (TWO_TALKS, [("unreadable", None)])


@pytest.mark.parametrize("line", [b"\xff\xfe", b"\0\0", b"[1]", b"null", b"[" * 100_000, b'{"a":' * 100_000], ids=len)
def test_a_line_that_is_no_record_is_counted(lines, line):
    it = read_bytes(encode([*lines[:2], line, *lines[2:]]))
    assert (it.outline(), loose_ends(it)) == (TWO_TALKS, [("unreadable", None)])


def test_an_unknown_record_is_listed_and_carries_the_chain():
    session = Session().talk("One.")
    session.add("hologram")
    it = read_bytes(encode(session.talk("Two.").lines))
    assert (it.outline(), loose_ends(it)) == (TWO_TALKS, [("unknown", "hologram")])


def test_lone_surrogates_and_nuls_become_safe_text():
    session = Session().talk("x\ud83d")
    session.title("a\0b\udcb2")
    it = read_bytes(encode(session.lines))
    assert (texts(it, "input"), it.structure.facts.title) == (["x\ufffd"], "a\ufffdb\ufffd")


def test_a_field_of_another_type_costs_only_that_field():
    session = Session()
    session.prompt([7, {"type": "text", "text": "One."}], timestamp=12, cwd=["/"], origin="human")
    session.reply("Done.", usage={"input_tokens": "many", "output_tokens": 5, "cache_creation": 3}, requestId={})
    it = read_bytes(encode(session.lines))
    assert (it.outline(), texts(it, "input"), loose_ends(it)) == ([("prompt", [ANSWERED])], ["One."], [])
    usage = steps_of(it, "model_call")[0].usage
    assert (usage.input, usage.output) == (None, 5)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


BUSY = busy_session()
ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1.5,
    "",
    "main",
    "\0",
    "\ud800",
    "<command-name>",
    [],
    [[]],
    [{}],
    {},
    {"type": 1},
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.randoms(use_true_random=True))
def test_no_value_in_any_place_makes_reading_fail(random):
    session = copy.copy(BUSY)
    session.lines = copy.deepcopy(BUSY.lines)
    for holder, key in random.sample(places(session.lines), 60):
        holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    it = only(pieces(session.talk("The last prompt.")))
    refs = [ref for step in it.structure.steps.values() for ref in (step.content, step.result) if ref]
    assert "The last prompt." in [it.text(ref) for ref in refs]
