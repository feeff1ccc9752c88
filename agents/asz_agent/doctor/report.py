"""The results of the checks. They are printed without secrets, so that they can go into a bug report."""

import itertools
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import click
import msgspec

from asz_agent import __version__
from asz_agent.privacy.redaction import Masker
from asz_agent.terminal import printable

# The match is greedy, because the password in a mistyped URL may hold any character.
_URL_SECRETS = re.compile(r"(?<=://).*@|(?<=\w)\?\w+=.*?(?=, from |$)")
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


class Result(msgspec.Struct, frozen=True):
    check: str
    state: Literal["ok", "note", "problem"]
    text: str
    advice: str | None = None


def ok(check: str, text: str) -> Result:
    return Result(check, "ok", text)


def note(check: str, text: str, advice: str | None = None) -> Result:
    """A note is worth knowing, but may be what the user intended."""
    return Result(check, "note", text, advice)


def problem(check: str, text: str, advice: str) -> Result:
    return Result(check, "problem", text, advice)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finish(found: Iterable[Result], *, as_json: bool) -> None:
    """Prints each result as it is found, and exits with 1 if any is a problem."""
    masker, results = Masker(), []
    system = ok("version", f"asz {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}")
    for result in itertools.chain([system], found):
        text, advice = _shareable(masker, result.text), result.advice and _shareable(masker, result.advice)
        results.append(Result(result.check, result.state, text, advice))
        if not as_json:
            state = click.style(f"{result.state:<8}", fg=_COLOURS[result.state])
            click.echo(f"{state}{result.check:<10} {text}")
            if advice:
                click.echo(f"{'':<19}-> {advice}")
    problems = sum(it.state == "problem" for it in results)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode({"problems": problems, "checks": results})))
    else:
        click.echo(f"\n{counted(problems, 'problem') if problems else 'No problem'} found.")
    if problems:
        raise click.exceptions.Exit(1)


def _shareable(masker: Masker, text: str) -> str:
    text = printable(_URL_SECRETS.sub("", text))
    if (home := Path.home()).name:
        text = re.sub(rf"(?<![\w/\\]){re.escape(str(home))}(?![\w.-])", "~", text)
    return masker.mask(text.encode())[0].decode(errors="replace")
