"""The manual's links lead somewhere, and its reference matches the declarations."""

import itertools
import re
from pathlib import Path

import click
import pytest

from docs import generate

ROOT = Path(__file__).parents[1]
PAGES = sorted((*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [it.name for it in ROOT.glob("docs/**/*.md") if it not in linked] == []


def test_every_page_that_the_code_names_exists():
    folders = ("agents", "assembler", "collector", "deploy", "proto")
    files = [ROOT / "asz.yaml", *(it for name in folders for it in (ROOT / name).rglob("*.py"))]
    named = {it for file in files for it in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert "docs/adapters.md" in named
    assert [it for it in named if not (ROOT / it).exists()] == []


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_reference_is_up_to_date(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    stale = [path.name for path, text in generate.pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `make docs`"


def unknown_words(program, words):
    """The sub-commands and options in a command line that do not exist."""
    command = {"asz": generate.asz, "asz-agent": generate.asz_agent}[program]
    flags = {"--help"}
    for word in ("", *itertools.takewhile(lambda it: it not in ("--", "|", "#", "&&"), words)):
        if word.startswith("--") and word not in flags:
            yield word
        elif isinstance(command, click.Group) and word in command.list_commands(click.Context(command)):
            command = command.commands[word]
        elif command is generate.asz and word.isalpha() and word.islower():
            yield word
        flags |= {flag for it in command.params for flag in it.opts + it.secondary_opts}


def test_every_command_that_the_manual_shows_exists_with_its_options():
    found = {
        (page.name, program, line)
        for page in PAGES
        for text in [page.read_text(encoding="utf-8")]
        for part in re.findall(r"(?s)```sh\n(.*?)```", text) + re.findall(r"`([^`\n]+)`", prose(page))
        for program, line in re.findall(r"(?m)(?:^|collector )(asz|asz-agent) (.*)", part)
    }
    assert len(found) > 100
    assert [(page, it) for page, program, line in found for it in unknown_words(program, line.split())] == []
