import json
from pathlib import Path

from tests.support.histories import dialogue, steps

EXAMPLE = Path(__file__).parents[2] / "examples" / "adapter"


def records_file(machine, text):
    folder = machine.home / ".asz" / "sessions"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "chat.jsonl").write_text(text)
    machine.collect()


def test_the_example_adapter_gives_a_session_and_a_second_run_doubles_nothing(laptop):
    converted = laptop.run("python", EXAMPLE / "adapter.py", EXAMPLE / "chat.jsonl").stdout
    records_file(laptop, converted)
    records_file(laptop, converted * 2)
    server = laptop.serve()

    assert dialogue(server, "chat") == [("How full is the disk?", "It is 61% full.")]
    (tool,) = steps(server, "chat", kind="tool")
    assert (tool["content"]["command"], tool["outcome"], tool["resolution"]) == ("df -h /", "ok", "exact_unique")
    assert {"llm_calls": 2, "input_tokens": 115, "unreadable_records": 0}.items() <= server.settle().items()


def test_a_bad_field_or_line_costs_only_itself(laptop):
    record = {"session": "chat", "kind": "INPUT", "time": "yesterday", "content": {"text": "Still here."}}
    records_file(laptop, f"not json\n{json.dumps(record)}\n")

    assert dialogue(laptop.serve(), "chat") == [("Still here.", None)]
    assert laptop.json("stats")["unreadable_records"] >= 1
