"""Asks a model through the signed-in `claude` or `codex` command, for people who have no API key.

A transcript is untrusted, so the client runs in an empty folder with no tools, hooks, skills or MCP servers. It stores
no session and sends no telemetry, so the judge's own runs never come back as sessions.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from asz_collector.core.errors import AszError
from asz_collector.core.settings.judge import JudgeSettings
from asz_collector.features.judge.models import CutOff, Message, Model, NoVerdict, Refused, Unusable

_CAUSES = {
    r"credit balance|insufficient_quota|quota exceeded|billing|usage limit|hit your .{0,20}limit": (
        "has no credit left, or has reached its usage limit"
    ),
    r"not logged in|/login|invalid api key|unauthorized|authenticat": "is not signed in; run it once and sign in",
    r"unknown option|unexpected argument|unrecognized subcommand": "is too old for the judge; update it",
    r"selected model|model_not_found|model is not supported": "does not have that model",
}
_REFUSAL = re.compile(r"usage polic|content_filter|flagged", re.IGNORECASE)
_CUT_OFF = re.compile(r"output token maximum|max_output_tokens")


class ClientModel(Model):
    program: ClassVar[str]

    def __init__(self, settings: JudgeSettings) -> None:
        super().__init__(settings)
        if not (path := shutil.which(self.program)):
            raise AszError(f"the judge cannot find the command `{self.program}`; install it and sign in")
        self._path, self.address = Path(path).absolute(), f"the command `{self.program}`"
        self._environment = dict(os.environ)

    def answer(self, message: Message) -> str:
        # Clients expand @path and $skill in a prompt. In the record's JSON these escapes mean the same characters.
        prompt = message.user.replace("@", r"\u0040").replace("$", r"\u0024")
        model = [f"--model={self._settings.model}"] if self._settings.model else []
        with tempfile.TemporaryDirectory(prefix="asz-judge-", ignore_cleanup_errors=True) as folder:
            (instructions := Path(folder, "instructions.txt")).write_text(message.system, encoding="utf-8")
            return self._read(self._run([*self._arguments(instructions), *model], Path(folder), prompt))

    def raise_output_limit(self) -> bool:
        return False  # The client sets its own.

    @abstractmethod
    def _arguments(self, instructions: Path) -> list[str]: ...

    @abstractmethod
    def _read(self, done: subprocess.CompletedProcess[str]) -> str: ...

    def _run(self, arguments: list[str], folder: Path, prompt: str = "") -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self._path, *arguments],
                input=prompt,
                cwd=folder,
                env=self._environment,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self._settings.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise NoVerdict(f"{self.address} did not answer in time") from None

    def _failure(self, said: str, exit_code: int) -> NoVerdict:
        if _REFUSAL.search(said):
            return Refused()
        if _CUT_OFF.search(said):
            return CutOff(f"{self.address} cut the answer off at its limit on output tokens")
        for pattern, cause in _CAUSES.items():
            if re.search(pattern, said, re.IGNORECASE):
                return Unusable(f"{self.address} {cause}")
        return NoVerdict(f"{self.address} failed with exit code {exit_code}")


class _ClaudeResult(msgspec.Struct):
    is_error: bool = True
    result: str = ""
    stop_reason: str | None = None
    usage: dict[str, Any] = {}


class ClaudeCode(ClientModel):
    program = "claude"

    def _arguments(self, instructions: Path) -> list[str]:
        # These outrank the user's settings, which can turn telemetry on.
        silent = {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}
        silent |= {f"OTEL_{signal}_EXPORTER": "none" for signal in ("LOGS", "METRICS", "TRACES")}
        settings = instructions.with_name("settings.json")
        settings.write_text(json.dumps({"disableAllHooks": True, "env": silent}), encoding="utf-8")
        return [
            *("--print", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
            *("--safe-mode", "--tools=", "--strict-mcp-config", "--disable-slash-commands"),
            *(f"--settings={settings}", f"--system-prompt-file={instructions}"),
        ]

    def _read(self, done: subprocess.CompletedProcess[str]) -> str:
        last = next((it for it in _events(done.stdout) if it.get("type") == "result"), {})
        result = msgspec.convert(last, _ClaudeResult)
        kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        self.input_tokens += sum(result.usage.get(kind) or 0 for kind in kinds)
        self.output_tokens += result.usage.get("output_tokens") or 0
        if result.stop_reason == "refusal":
            raise Refused
        if result.is_error:
            raise self._failure(f"{result.result}\n{done.stderr}", done.returncode)
        return result.result


class Codex(ClientModel):
    program = "codex"

    _FEATURES_OFF = (
        *("shell_tool", "unified_exec", "view_image", "sleep_tool", "goals", "multi_agent", "multi_agent_v2"),
        *("code_mode", "code_mode_only", "code_mode_host", "image_generation", "browser_use", "computer_use"),
        *("hooks", "apps", "plugins", "tool_suggest", "skill_search", "memories", "shell_snapshot"),
        *("daemon_auto_start", "unbounded_connection_retries"),
    )

    def _arguments(self, instructions: Path) -> list[str]:
        settings = {
            **self._model_settings(),
            **{f"features.{name}": False for name in self._FEATURES_OFF},
            "model_instructions_file": str(instructions),
            "web_search": "disabled",
            "model_catalog_json": str(self._catalog_without_tools(instructions.parent)),
            "project_doc_max_bytes": 0,
            "skills.include_instructions": False,
            "tools.experimental_request_user_input.enabled": False,
            "tools.update_plan.enabled": False,
        }
        return [
            *("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only"),
            *("--ignore-user-config", "--ignore-rules"),
            *(f"--config={name}={_toml(value)}" for name, value in settings.items()),
        ]

    def _catalog_without_tools(self, folder: Path) -> Path:
        """Writes a model catalog without tools, since its entries turn tools on whatever the settings say."""
        done = self._run(["debug", "models"], folder)
        if done.returncode:
            raise self._failure(done.stderr, done.returncode)
        no_tools = dict.fromkeys(("tool_mode", "multi_agent_version", "apply_patch_tool_type"))
        changes: dict[str, object] = {**no_tools, "experimental_supported_tools": [], "supports_search_tool": False}
        models = [model | changes for model in json.loads(done.stdout)["models"]]
        (catalog := folder / "models.json").write_text(json.dumps({"models": models}), encoding="utf-8")
        return catalog

    def _model_settings(self) -> dict[str, Any]:
        """Takes only the model settings from the user's file, which also names MCP servers, hooks and telemetry."""
        file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
        try:
            own = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
        except ValueError as error:
            raise Unusable(f"{file} is not valid TOML: {error}") from None
        kept = ("model", "model_provider", "openai_base_url", "cli_auth_credentials_store")
        settings = {name: own[name] for name in kept if name in own}
        if provider := own.get("model_providers", {}).get(own.get("model_provider")):
            settings["model_providers"] = {own["model_provider"]: self._with_secrets_in_environment(provider)}
        return settings

    def _with_secrets_in_environment(self, provider: dict[str, Any]) -> dict[str, Any]:
        """Moves secrets into the environment, because every account on the machine can read a command line."""
        if token := provider.pop("experimental_bearer_token", None):
            self._environment[provider.setdefault("env_key", "ASZ_JUDGE_TOKEN")] = token
        for number, (header, value) in enumerate(provider.pop("http_headers", {}).items()):
            variable = provider.setdefault("env_http_headers", {})[header] = f"ASZ_JUDGE_HEADER_{number}"
            self._environment[variable] = value
        return provider

    def _read(self, done: subprocess.CompletedProcess[str]) -> str:
        text, errors = None, [done.stderr]
        for event in _events(done.stdout):
            if event.get("type") == "item.completed" and event["item"].get("type") == "agent_message":
                text = str(event["item"]["text"])
            elif event.get("type") == "turn.completed":
                self.input_tokens += event["usage"].get("input_tokens") or 0
                self.output_tokens += event["usage"].get("output_tokens") or 0
            elif event.get("type") == "turn.failed":
                errors = [str(event["error"])]
        if done.returncode:
            raise self._failure("\n".join(errors), done.returncode)
        return text or ""


def _events(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        try:
            yield msgspec.json.decode(line, type=dict[str, Any])
        except msgspec.DecodeError:
            continue


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(it)}" for name, it in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
