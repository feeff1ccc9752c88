import re
from pathlib import Path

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
