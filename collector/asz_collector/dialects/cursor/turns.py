"""What the database and the transcripts have in common: the tools, and a prompt with the work that follows it."""

from msgspec import Struct

from asz_assembler.records import Category, Record
from asz_collector.dialects.kit.tools import Toolbox

# A transcript has the model's names for them, and the database the editor's.
TOOLS = Toolbox(
    {
        Category.SHELL: ("Shell", "run_terminal_cmd", "run_terminal_command", "run_terminal_command_v2"),
        Category.READ: ("Read", "ReadFile", "read_file", "read_file_v2"),
        Category.EDIT: (
            *("StrReplace", "Edit", "MultiEdit", "ApplyPatch", "EditNotebook", "Delete"),
            *("search_replace", "edit_file", "edit_file_v2", "apply_patch", "delete_file"),
        ),
        Category.WRITE: ("Write", "write"),
        Category.SEARCH: (
            *("Grep", "Glob", "LS", "SemanticSearch", "rg", "grep", "grep_search", "ripgrep_raw_search"),
            *("glob_file_search", "file_search", "codebase_search", "semantic_search_full", "list_dir", "list_dir_v2"),
        ),
        Category.TODO: ("TodoWrite", "todo_write"),
        Category.QUESTION: ("AskQuestion", "ask_question"),
        Category.WEB: ("WebSearch", "WebFetch", "web_search", "web_fetch"),
        Category.AGENT: ("Task", "Subagent", "task_v2"),
    },
    path=("path", "file_path", "target_file", "targetFile", "relativeWorkspacePath", "target_notebook"),
    after=("new_string", "contents"),
    patch=("patch", "input", "streamingContent"),
    description=("description", "explanation"),
)


class Turn(Struct, gc=False):
    name: str  # Unique in its stream.
    prompt: str | None  # A digest of what was typed.
    records: list[Record]
    has_gaps: bool = False  # The database has lost some of its messages.
