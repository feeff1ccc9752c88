"""The settings under `judge`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from asz_agent.config import Duration


class JudgeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: Annotated[str, Meta(max_length=300)] | None = None
    provider: Literal["openai", "anthropic", "claude-code", "codex"] | None = None
    base_url: Annotated[str, Meta(pattern=r"^https?://[^\s/]+")] | None = None
    rubrics: tuple[str, ...] = ("task-done",)
    context_tokens: Annotated[int, Meta(ge=4000, le=10_000_000)] = 32_000
    output_tokens: Annotated[int, Meta(ge=200, le=128_000)] | None = None  # With reasoning. Not set: by the model.
    timeout: Duration = Duration(120)
    # For a collector, which judges by itself only with a rate above 0.
    sample_rate: Annotated[float, Meta(ge=0, le=1)] = 0
    idle_after: Duration = Duration(1800)
    daily_budget_usd: Annotated[float, Meta(ge=0, le=1_000_000)] = 1
    daily_verdicts: Annotated[int, Meta(ge=0)] = 200

    def __post_init__(self) -> None:
        if self.sample_rate and not self.name:
            raise ValueError("a sample_rate needs a model")
        if self.uses_client and self.base_url:
            raise ValueError(f"the provider {self.provider} runs that client, which has its own base_url")

    @property
    def uses_client(self) -> bool:
        return self.provider in ("claude-code", "codex")

    @property
    def name(self) -> str:
        """The model, or the client whose default model judges. Nothing is sent anywhere while this is empty."""
        return self.model or (self.protocol if self.uses_client else "")

    @property
    def protocol(self) -> str:
        is_claude = not self.base_url and (self.model or "").lower().startswith("claude")
        return self.provider or ("anthropic" if is_claude else "openai")
