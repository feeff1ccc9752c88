"""Follows one stream step by step: what each step adds to the context, and what each model call pays for it.

The stored parts of `asz cost` and the call-by-call view of `asz context` both come from here.
"""

import math
import re
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple, Self

from asz_assembler.model import Step, StepKind, Stream
from asz_assembler.records import Category, Ref, StreamKind, Usage
from asz_collector.dialects.base import SetupItem
from asz_collector.dialects.commands import ContentReader
from asz_collector.projections.checks.rules import CACHE_LIFE_MS
from asz_collector.projections.context_split import THINKING, Band, Context, Source
from asz_collector.projections.pricing import Pricer
from asz_collector.projections.shell_words import simple_commands
from asz_collector.projections.short_text import file_name, one_line
from asz_collector.projections.totals import context_tokens
from asz_collector.projections.worktrees import split_worktree

CHARACTERS_PER_TOKEN = 3.5
IMAGE_TOKENS = 1500
# A smaller miss is the usual slack at the end of a cached prefix.
MISSED_TOKENS, MISSED_SHARE = 2048, 0.2
# A file or a command that adds less is not named.
NAMED_TOKENS = 300
MAX_NAME = 300

PAUSE, OTHER_MODEL = "pause", "model"

_KEYS = {
    StepKind.INPUT: "prompts",
    StepKind.COMMAND: "prompts",
    StepKind.TEXT: "replies",
    StepKind.THINKING: THINKING,
    StepKind.SUMMARY: "summaries",
    StepKind.INJECTED: "injected",
    StepKind.NOTIFICATION: "injected",
    StepKind.LAUNCH_RECEIPT: "injected",
}
_PRINTS_LITTLE = frozenset({"cd", "export", "source", ".", "set", "echo", "sleep", "pushd", "mkdir", "for", "time"})
_HAS_SUBCOMMANDS = re.compile(r"git|go|cargo|docker|kubectl|make|just|dotnet|terraform|pip3?|npx|bun|yarn|mvn|gradlew?")
_HAS_TWO_SUBCOMMANDS = re.compile(r"gh|glab|p?npm|mise|uv|poetry|aws|az|gcloud")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:-]{0,30}")


class Miss(NamedTuple):
    """The tokens that a call paid for again although the call before had left them in the cache."""

    tokens: int
    extra_cost: float | None  # Above the price of reading them, in billionths of a dollar.
    cause: str | None
    pause_ms: int


class Call(NamedTuple):
    size: int
    bands: list[Band]  # Read from the cache, written to it, and not cached.
    costs: dict[str, int] | None  # By kind of token. None without a price.
    miss: Miss | None
    previous: Step | None


class Text(NamedTuple):
    tokens: int
    characters: int
    setup: tuple[SetupItem, ...]


class Sizes:
    """Remembers the size of each text, so that following a stream again reads none of them."""

    def __init__(self, folder: str | None, has_text: bool = True) -> None:
        self.folder = folder
        self.has_text = has_text  # Without all of a session's text, its input cannot be split.
        self._texts: dict[Ref, Text] = {}
        self._commands: dict[Ref, str] = {}

    def of(self, ref: Ref, read: ContentReader) -> Text:
        if (known := self._texts.get(ref)) is None:
            content, known = read(ref), Text(0, 0, ())
            if content and content.is_sent:
                length = len(content.text or "")
                tokens = math.ceil(length / CHARACTERS_PER_TOKEN) + IMAGE_TOKENS * len(content.images)
                known = Text(tokens, length, content.setup)
            self._texts[ref] = known
        return known

    def command(self, ref: Ref, read: ContentReader) -> str:
        if ref not in self._commands:
            content = read(ref)
            self._commands[ref] = command_name(content.command) if content and content.command else ""
        return self._commands[ref]

    def file(self, path: str) -> str:
        """Returns a file's name.

        A path in the project begins with the project's name, so it is the same in any checkout.
        """
        path, folder = (("".join(split_worktree(it))).replace("\\", "/") for it in (path, self.folder or ""))
        if folder and (path.startswith(f"{folder}/") or not re.match(r"[/~]|\w:", path)):
            path = f"{file_name(folder)}/{path.removeprefix(f'{folder}/')}"
        return one_line(path[-MAX_NAME:], MAX_NAME)


def command_name(line: str) -> str:
    """Returns a command line's first program that prints much, with its subcommand, such as `git diff`."""
    command = next((it for it in simple_commands(line) if it.program not in _PRINTS_LITTLE), None)
    if command is None:
        return ""
    program = command.program
    count = 2 if _HAS_TWO_SUBCOMMANDS.fullmatch(program) else int(bool(_HAS_SUBCOMMANDS.fullmatch(program)))
    return one_line(" ".join([program, *list(filter(_SUBCOMMAND.fullmatch, command.words[1:4]))[:count]]))


class StreamCosts:
    def __init__(self, stream: Stream, first_step: Step | None, pricer: Pricer, sizes: Sizes) -> None:
        # A side call or a forked sub-agent is sent a conversation that its own stream does not hold.
        is_forked = stream.kind is StreamKind.CHILD and first_step is not None and first_step.inherited
        self.context = Context(stream.kind is not StreamKind.AUXILIARY and not is_forked and sizes.has_text)
        self._pricer, self._sizes = pricer, sizes
        self._previous: Step | None = None
        self._uses_cache = False

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), context=copy(self.context))
        return other

    def advance(self, step: Step, read: ContentReader) -> Call | None:
        """Takes the stream's next step. Returns the bill of a model call that has usage and is not inherited."""
        if step.kind is StepKind.BOUNDARY:
            self.context.reset()
        elif step.kind is not StepKind.MODEL_CALL:
            for key, tokens, sources in self._additions(step, read) if self._sizes.has_text else ():
                self.context.add(key, step, tokens, sources)
        elif step.usage:
            return self._call(step, step.usage)
        return None

    def _call(self, step: Step, usage: Usage) -> Call | None:
        previous, size = self._previous, context_tokens(usage)
        self._uses_cache |= bool(usage.cache_read or usage.cache_write)
        if size:
            self.context.fit(size)
            self._previous = step
        if step.inherited:
            return None
        costs = self._pricer.cost_by_kind(step.name, usage, step.time)
        bands = bands_of(usage, costs)
        if size:
            self.context.bill(bands)
        miss = self._miss(previous, step, usage, bands) if previous and self._uses_cache else None
        return Call(size, bands, costs, miss, previous)

    def _miss(self, previous: Step, call: Step, usage: Usage, bands: list[Band]) -> Miss | None:
        before = previous.usage or Usage()
        # Where writes are recorded, only what was read or written is in the cache.
        cached = context_tokens(before) - ((before.input or 0) if before.cache_write or usage.cache_write else 0)
        missed = min(cached, context_tokens(usage)) - (usage.cache_read or 0)
        if previous.epoch != call.epoch or missed < max(MISSED_TOKENS, MISSED_SHARE * cached):
            return None
        _, write, uncached = bands
        written = min(missed, write.tokens)
        paid = written * write.price + (missed - written) * uncached.price
        quote = self._pricer.quote(call.name, usage, call.time)
        as_read = quote and 1000 * quote.factor * quote.rates.cache_read.at(context_tokens(usage)) * missed
        pause = call.time - previous.time if call.time and previous.time else 0
        cause = OTHER_MODEL if previous.name != call.name else PAUSE if pause >= CACHE_LIFE_MS else None
        return Miss(missed, None if as_read is None else paid - as_read, cause, pause)

    def _additions(self, step: Step, read: ContentReader) -> Iterator[tuple[str, int, tuple[Source, ...]]]:
        """Yields what a step adds to the context. A nested tool adds to it only through the outer tool's result."""
        sizes = self._sizes
        if step.kind in (StepKind.TOOL, StepKind.AGENT_CALL) and step.within is None:
            request = sizes.of(step.content, read) if step.content else Text(0, 0, ())
            yield "tool_requests", request.tokens, ()
            if step.result:
                tokens = sizes.of(step.result, read).tokens
                sources = tuple(Source(it.kind, it.name, "added") for it in request.setup[:1])
                yield f"tool:{step.name or 'unknown'}", tokens, sources or self._origin(step, tokens, read)
        elif step.kind in _KEYS:
            if step.content:
                text = sizes.of(step.content, read)
                yield f"setup:{text.setup[0].kind}" if text.setup else _KEYS[step.kind], text.tokens, _shares(text)
            if step.result:
                yield "injected", sizes.of(step.result, read).tokens, ()

    def _origin(self, step: Step, tokens: int, read: ContentReader) -> tuple[Source, ...]:
        if tokens < NAMED_TOKENS or step.request is None:
            return ()
        if step.request.category is Category.READ and len(step.request.paths) == 1:
            return (Source("file", self._sizes.file(step.request.paths[0])),)
        if step.request.category is Category.SHELL and step.content:
            return (Source("command", name),) if (name := self._sizes.command(step.content, read)) else ()
        return ()


def bands_of(usage: Usage, costs: dict[str, int] | None) -> list[Band]:
    counts = {"cache_read": usage.cache_read or 0, "cache_write": usage.cache_write or 0, "input": usage.input or 0}
    return [Band(count, costs[kind] / count if costs and count else 0) for kind, count in counts.items()]


def _shares(text: Text) -> tuple[Source, ...]:
    whole = max(text.characters, sum(item.characters for item in text.setup), 1)
    return tuple(
        Source(item.kind, item.name, "listed" if item.role == "listed" else "added", item.characters / whole)
        for item in text.setup
    )
