"""What a tool request says about itself, and the content that pages draw."""

from asz_assembler.records import Category
from asz_collector.dialects import commands
from asz_collector.dialects.base import Edit, Image, Todo
from samples.claude import IMAGE, PIXEL, Session, text
from tests.dialects.claude_code.reading import read, steps_of, texts


def requests(*uses):
    """(request, content) for each (name, arguments)."""
    session = Session()
    for name, arguments in uses:
        session.tool(name, arguments)
    it = read(session)
    return [(step.request, it.content(step.content)) for step in steps_of(it, "tool")]


def test_a_shell_command_is_the_same_whatever_its_description():
    (one, content), (same, _), (other, _) = requests(
        ("Bash", {"command": "make", "description": "Build"}),
        ("Bash", {"description": "Build again", "command": "make"}),
        ("Bash", {"command": "make test"}),
    )
    assert (one.category, content.command, content.description) == (Category.SHELL, "make", "Build")
    assert content.text == "make\nBuild"
    assert one.signature == same.signature != other.signature


def test_edits_name_their_file_and_an_undo_mirrors_the_change():
    (edit, content), (undo, _), (write, written) = requests(
        ("Edit", {"file_path": "a.py", "old_string": "1", "new_string": "2"}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "2", "new_string": "1"}]}),
        ("Write", {"file_path": "b.py", "content": "new"}),
    )
    assert (edit.paths, content.edits) == (("a.py",), (Edit("a.py", "1", "2"),))
    assert edit.change == undo.change[::-1] != undo.change
    assert (write.category, write.change, written.edits) == (Category.WRITE, None, (Edit("b.py", None, "new"),))


def test_todos_and_unknown_tools_and_odd_arguments():
    (_, todos), (unknown, content), (odd, odd_content) = requests(
        ("TodoWrite", {"todos": [{"content": "Test", "status": "in_progress"}, 7]}),
        ("mcp__shop__price", {"item": {"name": "tea"}, "count": 2}),
        ("Edit", ["no", "object"]),
    )
    assert todos.todos == (Todo("Test", "in_progress"),)
    assert (unknown.category, content.text) == (Category.OTHER, "tea\n2")
    assert content.arguments == {"item": {"name": "tea"}, "count": 2}
    assert (odd.paths, odd_content.edits, odd_content.text) == ((), (), "no\nobject")


def test_a_result_keeps_its_text_and_images():
    session = Session()
    session.tool("Read", {"file_path": "logo.gif"}, [text("A logo."), IMAGE])
    it = read(session)
    content = it.content(steps_of(it, "tool")[0].result)
    assert (content.text, content.images) == ("A logo.", (Image("image/gif", PIXEL),))


def test_injected_context_reads_as_the_model_saw_it_where_that_is_recorded():
    session = Session()
    session.attach("date", date="2026-03-02")["rendered"] = [{"content": "Today is Monday."}]
    session.attach("prompt_snapshot", systemPrompt=["Be kind."], tools=[{"name": "Bash"}])
    session.add("system", content="Running \x1b[1mhook\x1b[22m")
    assert texts(read(session), "injected") == ["Today is Monday.", "Be kind.", "Running hook"]


def test_a_background_command_runs_until_its_output_is_fetched(session):
    def result():
        it = read(session)
        return commands.result_of(next(filter(commands.runs_command, it.steps())), it.content)

    session.tool("Bash", {"command": "pytest"}, "Command running in background with ID: b12. Output is in a file.")
    assert result() == ("", None, True)

    fetched = "<retrieval_status>success</retrieval_status>\n<task_id>b12</task_id><exit_code>1</exit_code><output>F"
    session.tool("TaskOutput", {"task_id": "b12"}, fetched)
    assert result() == (fetched, 1, False)
