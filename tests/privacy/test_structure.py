"""Masking changes text, and never the fields that give a record its structure."""

import json

import pytest

from asz_agent.privacy.redaction import Masker
from asz_agent.runtimes import fields_of
from samples.every_runtime import RUNTIMES, write_all
from samples.spans import Thread, post
from tests.support.clients import stored_bytes

UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SECRET = "0badc0de-7e57-4a11-b0b0-5ec2e75ec2e7"


def figures(machine):
    groups = machine.json("stats", "--by", "runtime")["groups"]
    assert {it["key"] for it in groups} == RUNTIMES
    return {(it["key"], name): value for it in groups for name, value in it.items()}


@pytest.mark.parametrize("pattern", [UUID, r"\w+"])
def test_a_pattern_that_fits_ids_masks_only_text(laptop, pattern):
    write_all(laptop, f"key {SECRET}")
    laptop.collect()
    expected = figures(laptop)

    laptop.asz("remask", "--pattern", pattern)
    assert figures(laptop) == expected
    assert SECRET.encode() not in stored_bytes(laptop)

    laptop.env["ASZ_STORE"] = laptop.store = str(laptop.home / "second")
    laptop.asz("collect", "--once", ASZ_MASK_PATTERNS=json.dumps([pattern]))
    assert figures(laptop) == expected
    assert SECRET.encode() not in stored_bytes(laptop)


def test_a_pattern_that_fits_ids_leaves_spans_their_threads_and_calls(central):
    central.env["ASZ_MASK_PATTERNS"] = json.dumps([UUID, "[0-9a-f]{16}"])
    server, thread = central.serve(), "7d1f3c52-93be-4c0e-8f55-2f1f6f0a9c11"
    post(server, Thread(thread).turn(f"Use {SECRET}", "Used.", result=SECRET))

    totals = server.settle()
    assert [totals[it] for it in ("llm_calls", "tool_calls", "talks")] == [2, 1, 1]
    assert [it["id"] for it in server.get("/api/sessions")["sessions"]] == [thread]
    assert SECRET.encode() not in stored_bytes(central)


def test_an_imported_trajectory_keeps_its_structure(laptop, central):
    write_all(laptop, f"key {SECRET}")
    laptop.collect()
    busiest = max(laptop.json("list")["sessions"], key=lambda it: it["llm_calls"])
    laptop.asz("export", busiest["id"], "--format", "atif", "-o", file := laptop.home / "session.json")
    central.asz("import", file)
    expected = central.json("stats")

    central.asz("remask", "--pattern", r"\w+")
    assert central.json("stats") == expected
    assert expected["child_streams"] and SECRET.encode() not in stored_bytes(central)


def test_only_the_place_of_a_field_makes_it_structure():
    call = {"type": "tool_use", "id": SECRET, "input": {"uuid": SECRET, "id": SECRET}}
    line = json.dumps({"uuid": SECRET, "message": {"content": [call]}}).encode()

    def left(data, kind):
        return Masker([UUID]).mask(data, fields=fields_of("claude-code", kind))[0].count(SECRET.encode())

    assert [left(line, "transcript"), left(line[:20] + line, "transcript"), left(line, "tool-result")] == [2, 2, 0]
