"""Turns a tool's name and arguments into what pages draw, checks compare, and `files` and `diff` read."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from asz_assembler.model import stable_id
from asz_assembler.records import Category, ToolRequest
from asz_collector.dialects.base import Content, Edit
from asz_collector.dialects.kit.decoding import label, path_of, signature, values_text
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, first_text, todos_of
from asz_collector.dialects.kit.patches import change_of, edits_in
from asz_collector.dialects.kit.setup import called_by

Keys = tuple[str, ...]

_WITH_PATH = (Category.READ, Category.EDIT, Category.WRITE)


@dataclass
class Toolbox:
    """A runtime's tools by what they do, and its names for their arguments. The first name that is there counts."""

    tools: Mapping[Category, Keys]
    path: Keys = ("file_path", "path")
    before: Keys = ("old_string",)
    after: Keys = ("new_string", "content")  # Of an edit, or the whole of a written file.
    everywhere: Keys = ("replace_all",)
    patch: Keys = ("patch", "input")  # One that starts with `*** Begin Patch`. It may also be all of the arguments.
    command: Keys = ("command",)
    script: Keys = ("code",)
    language: str | None = None  # Of scripts.
    todos: tuple[str, str] = ("todos", "content")  # The list, and the text of each item.
    task: Keys = ("prompt",)
    description: Keys = ("description",)
    edits: str = "edits"  # A list of several edits, each with the keys of one.
    _categories: dict[str, Category] = field(init=False)

    def __post_init__(self) -> None:
        self._categories = {name: category for category, names in self.tools.items() for name in names}

    def category(self, name: object) -> Category:
        return self._categories.get(as_text(name), Category.OTHER)

    def request(self, tool_id: str, name: object, arguments: object, cwd: str | None = None) -> ToolRequest:
        """Builds a tool request. With `cwd`, relative paths are made absolute."""
        category, fields = self.category(name), as_object(arguments)
        edits = self._edits(category, arguments)
        named = first_text(fields, self.path) if category in _WITH_PATH else None
        task = first_text(fields, self.task) if category is Category.AGENT else None
        if category is Category.SHELL and fields:
            # The model words its description anew each time that it runs the same command.
            arguments = {key: value for key, value in fields.items() if key not in self.description}
        return ToolRequest(
            tool_id,
            label(name) or "unknown",
            category,
            _signature(arguments),
            resolved([edit.path for edit in edits] or [named], cwd),
            change_of(edits) if category is Category.EDIT else None,
            prompt_digest(task) if task else None,
        )

    def content(self, name: object, arguments: object) -> Content:
        category, fields = self.category(name), as_object(arguments)
        content = Content(values_text(arguments), arguments, first_text(fields, self.description))
        content.edits = self._edits(category, arguments)
        content.setup = called_by(as_text(name), arguments) if category is Category.OTHER else ()
        if category is Category.SHELL:
            content.command = first_text(fields, self.command) or None
        elif category is Category.SCRIPT:
            content.command, content.language = first_text(fields, self.script) or None, self.language
        elif category is Category.TODO:
            content.todos = todos_of(fields.get(self.todos[0]), self.todos[1])
        return content

    def _edits(self, category: Category, arguments: object) -> tuple[Edit, ...]:
        if category not in (Category.EDIT, Category.WRITE):
            return ()
        fields = as_object(arguments)
        path = first_text(fields, self.path) or ""
        edits = (self._edit(path, edit) for edit in as_objects(fields.get(self.edits)) or [fields])
        return edits_in(first_text(fields, self.patch) or as_text(arguments)) or tuple(filter(None, edits))

    def _edit(self, path: str, fields: Object) -> Edit | None:
        after = first_text(fields, self.after)
        if after is None:
            return None
        before = first_text(fields, self.before)
        everywhere = any(fields.get(key) is True for key in self.everywhere)
        return Edit(first_text(fields, self.path) or path, before, after, everywhere=everywhere)


def resolved(paths: Iterable[str | None], cwd: str | None) -> tuple[str, ...]:
    """Returns each path once, made absolute if the folder is known. A Windows path is left as the model wrote it."""
    named = filter(None, map(path_of, paths))
    if cwd and cwd.startswith("/"):
        return tuple(dict.fromkeys(posixpath.normpath(posixpath.join(cwd, path)) for path in named))
    return tuple(dict.fromkeys(named))


def prompt_digest(task: str) -> str:
    return stable_id(task.strip())


def _signature(arguments: object) -> int | None:
    try:
        return None if arguments is None else signature(arguments)
    except RecursionError:
        return None
