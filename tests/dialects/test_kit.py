import re
from pathlib import Path

from asz_collector.dialects.base import Edit
from asz_collector.dialects.kit.patches import edits_in
from asz_collector.dialects.kit.usage import usage_of
from tests.support import assembling

GUIDE = Path(__file__).parents[2] / "docs" / "adapters.md"


def test_the_guides_client_is_read(tmp_path, monkeypatch):
    (_, chat), *modules = re.findall(
        r"```(json|python)\n(.*?)```", GUIDE.read_text().partition("with the kit\n")[2], re.S
    )
    defined = {}
    for _, code in modules:
        exec(code, defined)
    (path := tmp_path / "s1.jsonl").write_text(chat + '{"type": "poll"}\n')
    file = defined["RUNTIME"].identify((path.name,))
    monkeypatch.setattr(assembling, "dialect_for", lambda _: defined["DIALECT"])
    [assembled] = assembling.assemble([(assembling.source("acme", file.kind, file.name), path.read_bytes())]).values()

    _, call, tool = assembled.steps()
    assert defined["RUNTIME"].project(path) == assembled.structure.facts.cwd == "/home/dev/shop"
    assert (call.usage.input, assembled.content(tool.content).command) == (90, "ls")
    assert (assembled.text(tool.result), len(assembled.structure.unplaced)) == ("README.md", 1)


def test_a_patch_that_moves_a_file_changes_both_paths():
    patch = "*** Begin Patch\r\n*** Update File: a.py\r\n*** Move to: b.py\r\n@@\r\n-x\r\n+y\r\n*** End Patch"

    assert edits_in(patch) == (Edit("b.py", diff="@@\n-x\n+y\n"), Edit("a.py", after=""))


def test_a_count_that_cannot_be_read_makes_the_usage_a_lower_bound():
    assert [usage_of(given, 5).incomplete for given in ("10", None, "n/a")] == [None, None, True]
