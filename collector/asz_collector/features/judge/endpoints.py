"""Asks a model at an OpenAI-compatible or Anthropic-compatible endpoint, through the provider's own library."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

from asz_collector.core.errors import AszError
from asz_collector.core.settings import is_loopback
from asz_collector.core.settings.judge import JudgeSettings
from asz_collector.features.judge.models import RETRIES, CutOff, Message, Model, NoVerdict, Refused, Unusable

KEY_VARIABLE = "ASZ_JUDGE_API_KEY"

_TRIES = f"{RETRIES + 1} tries"
_NO_CREDIT = ("insufficient_quota", "credit balance is too low", "billing_error", "billing_hard_limit")
_HINTS = {400: "; if the session was too long for the model, lower context_tokens", 429: f" in each of {_TRIES}"}


class EndpointModel(Model):
    def __init__(self, settings: JudgeSettings) -> None:
        super().__init__(settings)
        self._is_anthropic = settings.protocol == "anthropic"
        self._is_basic_server = False
        variable = f"{settings.protocol.upper()}_API_KEY"
        if not (key := os.environ.get(KEY_VARIABLE) or ("none" if settings.base_url else os.environ.get(variable))):
            raise AszError(
                f"the judge has no API key: set {variable}, use a signed-in client with --provider claude-code "
                "or --provider codex, or name your own endpoint with --base-url"
            )
        with _provider_variables_hidden() if settings.base_url else nullcontext():
            self._connect(settings, key)
        self.address = str(self._client.base_url.copy_with(userinfo=b"", query=None))

    def answer(self, message: Message) -> str:
        library = self._library
        try:
            return self._ask_anthropic(message) if self._is_anthropic else self._ask_openai(message)
        except library.APITimeoutError:
            raise NoVerdict(f"the model did not answer in time, in {_TRIES}") from None
        except library.APIConnectionError:
            raise Unusable(f"cannot reach {self.address}") from None
        except library.APIStatusError as error:
            raise self._failure(error.status_code, str(error.body)) from None
        except (library.APIError, ValueError, AttributeError, TypeError, IndexError):
            return ""  # The libraries do not check the form of a response, so this is a malformed one.

    def close(self) -> None:
        self._client.close()

    def _connect(self, settings: JudgeSettings, key: str) -> None:
        try:
            self._library = importlib.import_module(settings.protocol)
        except ImportError:
            raise AszError("the judge needs its extra: pip install 'asz[judge]'") from None
        address = settings.base_url
        if address and self._is_anthropic:
            address = address.rstrip("/").removesuffix("/v1")  # Its library adds that.
        # Neither a redirect nor a proxy may take the sessions somewhere that the user did not name.
        is_local = bool(address and is_loopback(urlsplit(address).hostname or ""))
        http = self._library.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local)
        client = self._library.Anthropic if self._is_anthropic else self._library.OpenAI
        self._client = client(
            api_key=key, base_url=address, timeout=settings.timeout, max_retries=RETRIES, http_client=http
        )

    def _failure(self, status: int, body: str) -> NoVerdict:
        if status == 402 or any(phrase in body for phrase in _NO_CREDIT):
            return Unusable(f"the account at {self.address} has no credit left")
        if "content_filter" in body or "content_policy" in body:
            return Refused()
        failure = Unusable if status in (401, 403, 404) or status < 400 else NoVerdict
        return failure(f"{self.address} answered {status}{_HINTS.get(status, '')}")

    def _ask_openai(self, message: Message) -> str:
        messages = [{"role": "system", "content": message.system}, {"role": "user", "content": message.user}]
        form = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": message.schema, "strict": True}}
        modern = {"response_format": form, "max_completion_tokens": self.output_limit}
        create = self._client.chat.completions.create
        if not self._is_basic_server:
            try:
                return self._openai_text(create(model=self.name, messages=messages, **modern))
            except (self._library.BadRequestError, self._library.UnprocessableEntityError) as error:
                # Many compatible servers know neither of those two parameters.
                if type(self._failure(error.status_code, str(error.body))) is not NoVerdict:
                    raise
        reply = create(model=self.name, messages=messages, max_tokens=self.output_limit)
        self._is_basic_server = True
        return self._openai_text(reply)

    def _openai_text(self, reply: Any) -> str:
        if usage := reply.usage:
            # Some servers count reasoning only in the total.
            self.input_tokens += (sent := usage.prompt_tokens or 0)
            self.output_tokens += max(usage.completion_tokens or 0, (usage.total_tokens or 0) - sent)
        choice = reply.choices[0]
        self._check_ending("refusal" if choice.message.refusal else choice.finish_reason)
        return str(choice.message.content or "")

    def _ask_anthropic(self, message: Message) -> str:
        messages = [{"role": "user", "content": message.user}]
        reply = self._client.messages.create(
            model=self.name, system=message.system, messages=messages, max_tokens=self.output_limit
        )
        if usage := reply.usage:
            self.input_tokens += usage.input_tokens or 0
            self.output_tokens += usage.output_tokens or 0
        self._check_ending(reply.stop_reason)
        return "".join(block.text for block in reply.content if block.type == "text")

    def _check_ending(self, stop_reason: str | None) -> None:
        if stop_reason in ("refusal", "content_filter"):
            raise Refused
        if stop_reason in ("length", "max_tokens", "model_context_window_exceeded"):
            raise CutOff(
                f"the answer was cut off at the limit of {self.output_limit:,} output tokens, reasoning included; "
                "raise output_tokens, or lower context_tokens if the model's context was full"
            )


@contextmanager
def _provider_variables_hidden() -> Iterator[None]:
    """Hides the environment's keys, headers and account ids, which the libraries would send to any address."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(("OPENAI_", "ANTHROPIC_"))}
    try:
        yield
    finally:
        os.environ.update(hidden)
