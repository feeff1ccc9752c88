"""Speaks to an OpenAI-compatible endpoint or to Anthropic's, through their own clients. A model gets no tools."""

import importlib
import os
from typing import Any, NamedTuple

from asz_collector.core.errors import AszError
from asz_collector.core.settings.judge import JudgeSettings

# After a time-out, a 429 or a server's error. The clients wait between them, as long as Retry-After says.
RETRIES = 2
MAX_OUTPUT_TOKENS = 2000
KEY_VARIABLE = "ASZ_JUDGE_API_KEY"


class NoVerdict(AszError):
    """Its message holds nothing that the model or its server said, since that can quote the transcript."""


class Unusable(NoVerdict):
    """Any other session would fail in the same way."""


class Message(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]


class Model:
    def __init__(self, settings: JudgeSettings) -> None:
        self.name, self._provider = settings.model or "", settings.protocol
        self.input_tokens = self.output_tokens = 0  # Of all its answers so far.
        self._is_plain = False
        try:
            self._library = importlib.import_module(self._provider)
        except ImportError:
            raise AszError("the judge needs its extra: pip install 'asz[judge]'") from None
        # A provider's own key goes to no other address.
        variable = f"{self._provider.upper()}_API_KEY"
        if not (key := os.environ.get(KEY_VARIABLE) or ("none" if settings.base_url else os.environ.get(variable))):
            raise AszError(f"the judge has no key: set {variable}, or name an endpoint of your own with --base-url")
        client = self._library.Anthropic if self._provider == "anthropic" else self._library.OpenAI
        address = settings.base_url
        if address and self._provider == "anthropic":
            address = address.rstrip("/").removesuffix("/v1")  # Its client adds that.
        self._client = client(api_key=key, base_url=address, timeout=settings.timeout, max_retries=RETRIES)
        self.address = str(self._client.base_url.copy_with(userinfo=b"", query=None))

    def answer(self, message: Message) -> str:
        library, tries = self._library, f"{RETRIES + 1} tries"
        try:
            return self._anthropic(message) if self._provider == "anthropic" else self._openai(message)
        except library.APITimeoutError:
            raise NoVerdict(f"the model did not answer in time, in {tries}") from None
        except library.APIConnectionError:
            raise Unusable(f"cannot reach {self.address}") from None
        except library.APIStatusError as error:
            hints = {400: "; if the session was too long for it, lower context_tokens", 429: f", in {tries}"}
            failure = Unusable if error.status_code in (401, 403, 404) else NoVerdict
            raise failure(f"{self.address} answered {error.status_code}{hints.get(error.status_code, '')}") from None
        except (library.APIError, ValueError, AttributeError, TypeError, IndexError):
            return ""  # The clients do not check the form of a response, so this is a malformed answer.

    def close(self) -> None:
        self._client.close()

    def _openai(self, message: Message) -> str:
        messages = [{"role": "system", "content": message.system}, {"role": "user", "content": message.user}]
        form = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": message.schema, "strict": True}}
        full = {"response_format": form, "max_completion_tokens": MAX_OUTPUT_TOKENS}
        create = self._client.chat.completions.create
        if not self._is_plain:
            try:
                return self._text_of(create(model=self.name, messages=messages, **full))
            except (self._library.BadRequestError, self._library.UnprocessableEntityError):
                pass  # Many compatible servers know neither of those two parameters.
        reply = create(model=self.name, messages=messages, max_tokens=MAX_OUTPUT_TOKENS)
        self._is_plain = True
        return self._text_of(reply)

    def _text_of(self, reply: Any) -> str:
        if reply.usage:
            self._count(reply.usage.prompt_tokens, reply.usage.completion_tokens)
        return str(reply.choices[0].message.content or "")

    def _anthropic(self, message: Message) -> str:
        messages = [{"role": "user", "content": message.user}]
        reply = self._client.messages.create(
            model=self.name, system=message.system, messages=messages, max_tokens=MAX_OUTPUT_TOKENS
        )
        if reply.usage:
            self._count(reply.usage.input_tokens, reply.usage.output_tokens)
        return "".join(block.text for block in reply.content if block.type == "text")

    def _count(self, read: int | None, written: int | None) -> None:
        self.input_tokens += read or 0
        self.output_tokens += written or 0
