"""The real Claude Code and Codex have asz's tools in their very first request."""

import json

import pytest

from samples import namespace
from samples.model_server import ModelServer, offers_tools
from samples.processes import BIN
from samples.real_clients import RealClients, folder_of

pytestmark = pytest.mark.clients

PROMPT = "Have I seen this before?"


@pytest.mark.parametrize(
    ("add", "ask"),
    [
        (["claude", "mcp", "add", "--scope", "user", "asz"], ["claude", "--print", PROMPT]),
        (["codex", "mcp", "add", "asz"], ["codex", "exec", "--skip-git-repo-check", PROMPT]),
    ],
    ids=["claude", "codex"],
)
def test_the_first_request_offers_the_tools(laptop, add, ask):
    if not (namespace.is_available() and folder_of(add[0])):
        pytest.skip("the real clients need the extra `clients`, and a system that allows network namespaces")
    with ModelServer() as server:
        clients = RealClients(laptop.home, server)
        clients.run(*add, "--", str(BIN / "asz"), "mcp")
        clients.run(*ask)

    first = next(it for it in server.requests if offers_tools(it))
    assert "read_step" in json.dumps(first)
