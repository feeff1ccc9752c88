"""The skills, MCP servers, instruction files and hooks that records show."""

from samples.claude import Session
from samples.codex import Rollout, Tool
from tests.dialects import test_codex
from tests.dialects.claude_code.reading import read

VERSION = "instructions.version"


def items(assembled):
    found = (item for step in assembled.steps() if step.content for item in assembled.content(step.content).setup)
    return [(it.kind, it.name, it.role, it.characters) for it in found]


def with_instructions(path, text):
    session = Session()
    session.prompt("Tidy up.")
    session.attach("instructions", files=[{"path": path, "content": text}])
    return session


def test_claude_code_lists_calls_and_loads_parts_of_its_setup():
    session = with_instructions("/a/CLAUDE.md", "Use tabs.")
    session.attach("skill_listing", content="- tidy: Tidies up\n- and more\n- kit:lint")
    tools = ["WebFetch", "mcp__my_shop__price", "mcp__my_shop__buy"]
    session.attach("deferred_tools_delta", addedNames=tools, addedLines=tools)
    session.attach("mcp_instructions_delta", addedNames=["my shop"], addedBlocks=["Ask."])
    session.tool("Skill", {"skill": "tidy"})
    session.prompt("Base directory for this skill: /a/skills/tidy\n\nTidy.", isMeta=True)
    session.tool("mcp__my_shop__price", {})

    assert items(read(session)) == [
        ("instructions", "/a/CLAUDE.md", "listed", 9),
        ("skill", "tidy", "listed", 29),
        ("skill", "kit:lint", "listed", 10),
        ("mcp_server", "my_shop", "listed", 38),
        ("mcp_server", "my_shop", "listed", 5),
        ("skill", "tidy", "call", 0),
        ("skill", "tidy", "text", 52),
        ("mcp_server", "my_shop", "call", 0),
    ]


def test_only_some_hooks_and_notices_reach_the_model():
    session = Session()
    for event, printed in (("SessionStart", "hello"), ("SessionStart", ""), ("PreToolUse", "hello")):
        session.attach("hook_success", hookName=event, hookEvent=event, content=printed)
    session.attach("prompt_snapshot", systemPrompt=["You are an agent."])
    session.add("system", subtype="away_summary", content="Nothing happened.")
    assembled = read(session)

    assert [assembled.content(step.content).is_sent for step in assembled.steps()] == [True, False, False, False, False]
    assert [item[:3] for item in items(assembled)] == [("hook", "SessionStart", "text")]


def test_codex_lists_calls_and_loads_parts_of_its_setup():
    listing = "<skills_instructions>\n- r0: a root\n### Available skills\n- tidy: Tidies up\n</skills_instructions>"
    instructions = "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nUse tabs.\n</INSTRUCTIONS>"
    rollout = Rollout().begin().message("developer", listing).inject(instructions).type("Use $tidy.")
    rollout.inject("<skill>\n<name>tidy</name>\nTidy.\n</skill>").call(Tool("mcp__shop__price", {}))
    assembled = test_codex.read(rollout)

    assert [item[:3] for item in items(assembled)] == [
        ("skill", "tidy", "listed"),
        ("instructions", "/a/AGENTS.md", "listed"),
        ("skill", "tidy", "text"),
        ("mcp_server", "shop", "call"),
    ]
    assert assembled.structure.facts.attributes == read(with_instructions("/b", "Use tabs.")).structure.facts.attributes


def test_the_version_of_the_instructions_depends_on_their_first_text_alone():
    sessions = [
        with_instructions(*it) for it in (("/a", "One\nTwo"), ("/b", "One\r\nTwo\r\n"), ("/a", "One"), ("/a", "*"))
    ]
    sessions[0].attach("instructions", files=[{"path": "/a", "content": "Changed"}])
    first, same, other, withheld = (read(session).structure.facts.attributes for session in sessions)

    assert first == same != other
    assert ([key for key, _ in first], withheld) == ([VERSION], ())
