"""What the judge needs from a model, whether it is reached over HTTP or through a signed-in client."""

import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from asz_collector.core.errors import AszError
from asz_collector.core.settings.judge import JudgeSettings

RETRIES = 2  # After a time-out, a 429 or a server's error.
ANSWER_TOKENS = 2000
# Providers count a model's reasoning as output, so the limit has to leave room for it.
REASONING_ANSWER_TOKENS = 16_000
_USUAL_ANSWER_TOKENS, _USUAL_REASONING_TOKENS = 200, 2000
_REASONS_BY_DEFAULT = re.compile(
    r"\bo[1-9]\b|gpt-(?:[5-9]|oss)|codex|deepseek-r|qwen-?[3-9]|qwq|gemini-(?:2\.5|[3-9])|grok-[4-9]|magistral"
    r"|claude-[a-z]+-[5-9]|think|reason",
    re.IGNORECASE,
)


class NoVerdict(AszError):
    """The judge gave no verdict.

    The message holds nothing that the model or server said, as that can quote the transcript.
    """


class Unusable(NoVerdict):
    """The model cannot be used, so any other session would fail in the same way."""


class CutOff(NoVerdict):
    """The answer reached the limit on output tokens."""


class Refused(NoVerdict):
    def __init__(self) -> None:
        super().__init__("the model or its provider's content filter refused to judge this session")


class Message(NamedTuple):
    system: str
    user: str
    schema: dict[str, Any]


class Model(ABC):
    address: str  # Where the sessions go.

    def __init__(self, settings: JudgeSettings) -> None:
        self.name, self._settings = settings.name, settings
        self.output_limit = output_limit(settings)
        self.input_tokens = self.output_tokens = 0  # Of all its answers so far, reasoning included.

    @abstractmethod
    def answer(self, message: Message) -> str:
        """Returns the model's text, or an empty one for a malformed response. Raises NoVerdict."""

    def raise_output_limit(self) -> bool:
        """Makes room for reasoning, which the model's name did not announce. Returns whether the limit changed."""
        if self._settings.output_tokens or self.output_limit >= REASONING_ANSWER_TOKENS:
            return False
        self.output_limit = REASONING_ANSWER_TOKENS
        return True

    def close(self) -> None:  # noqa: B027
        pass


def output_limit(settings: JudgeSettings) -> int:
    if settings.output_tokens:
        return settings.output_tokens
    return min(REASONING_ANSWER_TOKENS, settings.context_tokens // 2) if _reasons(settings) else ANSWER_TOKENS


def usual_output_tokens(settings: JudgeSettings) -> int:
    """Returns what an estimate assumes for one answer."""
    return _USUAL_ANSWER_TOKENS + (_USUAL_REASONING_TOKENS if _reasons(settings) else 0)


def _reasons(settings: JudgeSettings) -> bool:
    return settings.uses_client or bool(_REASONS_BY_DEFAULT.search(settings.name))
