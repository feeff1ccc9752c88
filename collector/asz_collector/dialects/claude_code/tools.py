"""Claude Code's tools by what they do, and its names for their arguments."""

from asz_assembler.records import Category
from asz_collector.dialects.kit.tools import Toolbox

TOOLS = Toolbox(
    {
        Category.SHELL: ("Bash", "PowerShell"),
        Category.READ: ("Read", "NotebookRead"),
        Category.EDIT: ("Edit", "MultiEdit", "NotebookEdit"),
        Category.WRITE: ("Write",),
        Category.SEARCH: ("Grep", "Glob", "LS"),
        Category.TODO: ("TodoWrite",),
        Category.QUESTION: ("AskUserQuestion",),
        Category.WEB: ("WebFetch", "WebSearch", "web_fetch", "web_search"),
        Category.SCRIPT: ("Workflow",),
        Category.AGENT: ("Agent", "Task"),
    },
    path=("file_path", "notebook_path"),
    after=("new_string", "new_source", "content"),
    script=("script",),
    language="javascript",
)
