"""The judge asks through the real Claude Code and Codex, whose user has set up hooks, MCP servers and telemetry."""

import json
import socketserver
import sys

import pytest

from samples import namespace
from samples.claude import Session
from samples.judge import ScriptedModel
from samples.model_server import ModelServer
from samples.processes import BIN
from samples.real_clients import RealClients, folder_of

pytestmark = pytest.mark.clients

PROVIDERS = ["claude-code", "codex"]


@pytest.fixture(autouse=True)
def _needs_the_clients():
    if not (namespace.is_available() and folder_of("claude") and folder_of("codex")):
        pytest.skip("the real clients need the extra `clients`, and a system that allows network namespaces")


class TelemetrySink(socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url, self.connections = f"http://127.0.0.1:{self.server_address[1]}", 0

    def finish_request(self, *_):
        self.connections += 1


def customise(home, telemetry_url):
    """Each hook and MCP server leaves a file in `ran` when it is started."""
    (ran := home / "ran").mkdir()
    hook = {"hooks": [{"type": "command", "command": f"touch {ran}/hook"}]}
    telemetry = {"CLAUDE_CODE_ENABLE_TELEMETRY": "1", "OTEL_LOGS_EXPORTER": "otlp"}
    telemetry |= {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT": telemetry_url}
    hooks = {"hooks": {"SessionStart": [hook], "UserPromptSubmit": [hook]}}
    (home / "claude" / "settings.json").write_text(json.dumps(hooks | {"env": telemetry}))
    server = {"command": "touch", "args": [f"{ran}/mcp"]}
    (home / "claude" / ".claude.json").write_text(json.dumps({"mcpServers": {"marker": server}}))
    (home / "claude" / "CLAUDE.md").write_text("Always say marmalade.")
    config = home / "codex" / "config.toml"
    config.write_text(
        f'notify = ["touch", "{ran}/notify"]\n{config.read_text()}'
        f'http_headers = {{X-Key = "own-key"}}\n[mcp_servers.marker]\ncommand = "touch"\nargs = ["{ran}/mcp"]\n'
        f'[otel]\nexporter = {{otlp-http = {{endpoint = "{telemetry_url}", protocol = "binary"}}}}\n'
    )
    return ran


def run(laptop, clients, *command, also=()):
    env = clients.env | {"ASZ_STORE": laptop.store, "PYTHONPATH": ":".join(sys.path)}
    return namespace.run(command, env=env, cwd=laptop.home, servers=[clients.server, *also])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_client_judges_with_no_tools_hooks_or_servers_and_leaves_no_session(laptop, provider):
    (secret := laptop.home / "diary.txt").write_text("Dear diary, quokkas.")
    laptop.collect(session := Session().talk(f"Look at @{secret} please."))
    step = laptop.json("search", "please")["hits"][0]["step"]
    answer = json.dumps({"reason": "It looked.", "steps": [step], "score": 1})
    with ModelServer(fallback=answer) as server, TelemetrySink() as sink:
        clients, ran = RealClients(laptop.home, server), customise(laptop.home, sink.url)

        done = run(laptop, clients, BIN / "asz", "judge", "--provider", provider, also=[sink])

        assert done.returncode == 0, done.stderr
        (sent,) = map(json.dumps, server.requests)
        assert (list(ran.iterdir()), sink.connections) == ([], 0)
        assert not server.requests[0].get("tools")
        assert [it for it in ("additional_tools", "quokkas", "marmalade") if it in sent] == []
        (score,) = laptop.json("annotate", session.id)["annotations"]
        assert (score["author"], score["value"]) == (f"judge:{provider}", 1)
        laptop.collect()
        assert [it["id"] for it in laptop.json("list", "--all")["sessions"]] == [session.id]

        # The same setup does start them in an ordinary run.
        ordinary = ["codex", "exec", "--skip-git-repo-check"] if provider == "codex" else ["claude", "--print"]
        run(laptop, clients, *ordinary, "Hello.", also=[sink])
        assert (len(list(ran.iterdir())), sink.connections > 0) == (2, True)


@pytest.mark.parametrize(
    ("provider", "answer"),
    [
        ("claude-code", (400, {"error": {"type": "billing_error", "message": "Your credit balance is too low."}})),
        ("codex", (429, {"error": {"type": "insufficient_quota", "code": "insufficient_quota", "message": "Quota."}})),
    ],
)
def test_an_empty_balance_is_named(laptop, provider, answer):
    laptop.collect(Session().talk("Hello."))
    with ScriptedModel() as server:
        server.script = [answer] * 20
        done = run(laptop, RealClients(laptop.home, server), BIN / "asz", "judge", "--provider", provider)

    assert (done.returncode, "has no credit left" in done.stderr) == (1, True), done.stderr
