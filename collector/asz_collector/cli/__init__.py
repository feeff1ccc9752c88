"""The `asz` command. Each subcommand imports what it needs when it runs, so that it starts quickly."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

import click

from asz_collector import features
from asz_collector.cli.common import PlainErrors, settings_options, url_option
from asz_collector.cli.questions import QuestionCommand
from asz_collector.pipeline import garbage
from asz_collector.queries.declarations import QUESTIONS, Command, Question

SECTIONS = {
    "Collect": ("view", "collect", "sources", "status", "doctor"),
    "Find and read": ("list", "search", "show", "errors", "lineage", "digest", "brief", "lessons", "mcp"),
    "Trace code to its prompt": ("files", "diff", "commit", "blame", "review"),
    "Measure and judge": ("stats", "cost", "context", "prices", "check", "annotate", "judge", "compare"),
    "Watch an app": ("apps", "app", "runs"),
    "Export and import": ("export", "import", "restore", "forward"),
    "Maintain the store": ("verify", "rebuild", "remask", "forget", "prune", "erase", "backup", "recover"),
    "Work with a team": ("login", "logout", "serve", "token", "people", "audit", "alerts", "adopt", "shard"),
}
# Where the commands are that people wait for, so that they load no other command's module.
_QUICK_COMMANDS = {
    "collect": f"{__name__}.collecting",
    "view": f"{__name__}.collecting",
    "list": f"{features.__name__}.sessions.reading",
    "show": f"{features.__name__}.sessions.questions",
    "search": f"{features.__name__}.search.questions",
    "stats": f"{features.__name__}.totals.questions",
}


class Commands(PlainErrors):
    """The commands in this package's modules, and one for each question that declares it."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        garbage.collect_seldom()
        return super().main(*args, **kwargs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._load(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._load()
        return super().list_commands(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        every = self.list_commands(ctx)
        width, listed = max(map(len, every)), {name for names in SECTIONS.values() for name in names}
        for title, names in (SECTIONS | {"Other": tuple(it for it in every if it not in listed)}).items():
            if commands := [(name, self.commands[name]) for name in names if name in every]:
                with formatter.section(title):
                    room = formatter.width - width - 6
                    formatter.write_dl([(name.ljust(width), it.get_short_help_str(room)) for name, it in commands])

    def _load(self, wanted: str | None = None) -> None:
        """Imports modules until it has the wanted command. A group can have commands in any of them."""
        for module in _modules(wanted):
            if wanted and wanted in self.commands and not isinstance(self.commands[wanted], click.Group):
                return
            for command in getattr(importlib.import_module(module), "COMMANDS", ()):
                self.commands.setdefault(str(command.name), command)
            for question in QUESTIONS:
                if question.command and wanted in (None, question.command.name.split()[0]):
                    self._add_question(question, question.command)

    def _add_question(self, question: Question[Any], declared: Command) -> None:
        *group_name, name = declared.name.split()
        group = self.commands.get(group_name[0]) if group_name else self
        if isinstance(group, click.Group) and name not in group.commands:
            group.add_command(QuestionCommand(question, declared))


def _modules(wanted: str | None) -> Iterator[str]:
    """Yields the modules that may define commands, beginning with the wanted command's if that is known."""
    if wanted in _QUICK_COMMANDS:
        yield _QUICK_COMMANDS[wanted]
    yield from (f"{__name__}.{it.name}" for it in pkgutil.iter_modules(__path__))
    yield from features.module_names("questions")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="asz")
@settings_options
@url_option
def main() -> None:
    """Collects what AI agents did, and assembles it into conversations to replay, search and measure.

    Start with `asz view`.
    """
