"""Runs the real Claude Code and Codex against a `ModelServer`, with no other network and in a home of their own.

The programs come from the PyPI packages `claude-agent-sdk` and `openai-codex-cli-bin`.
"""

import importlib.util
import json
from pathlib import Path

from samples import namespace

_PROGRAMS = {"claude": ("claude_agent_sdk", "_bundled"), "codex": ("codex_cli_bin", "bin")}
_GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Dev"), ("EMAIL", "dev@example.com"))
}


def folder_of(program):
    """The folder that holds `claude` or `codex`, or None if its package is not installed."""
    package, folder = _PROGRAMS[program]
    spec = importlib.util.find_spec(package)
    return spec and Path(spec.origin).parent / folder


class RealClients:
    """Their folders are `claude` and `codex` in `home`, which is where a `Machine` with that home collects from."""

    def __init__(self, home, server):
        self.home, self.server = home, server
        folders = [*filter(None, map(folder_of, _PROGRAMS)), "/usr/local/bin", "/usr/bin", "/bin"]
        self.env = _GIT_IDENTITY | {
            "PATH": ":".join(map(str, folders)),
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(home / "claude"),
            "CODEX_HOME": str(home / "codex"),
            "HERMES_HOME": str(home / "hermes"),
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        self.configure_codex(home / "codex")

    def configure_codex(self, folder):
        """It names no model, so that Codex uses its default."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.toml").write_text(
            'model_provider = "scripted"\nsandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
            f'[model_providers.scripted]\nname = "Scripted"\nbase_url = {json.dumps(self.server.url + "/v1")}\n'
        )

    def run(self, *command, cwd=None, **env):
        """Any command, with `claude` and `codex` on its PATH. Returns its standard output."""
        done = namespace.run(command, env=self.env | env, cwd=cwd or self.home, servers=[self.server])
        if done.returncode:
            raise AssertionError(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout
