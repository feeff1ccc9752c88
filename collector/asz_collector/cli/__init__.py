"""The `asz` command. Each command imports what it needs when it runs, so that it starts quickly."""

import importlib
import pkgutil

import click

from asz_collector.cli.common import PlainErrors, settings_options, url_option
from asz_collector.core import garbage

SECTIONS = {
    "Collect": ("view", "collect", "sources", "status", "doctor"),
    "Find and read": ("list", "search", "show", "errors", "lineage", "digest", "brief", "lessons", "mcp"),
    "Trace code to its prompt": ("files", "diff", "commit", "blame", "review"),
    "Measure and judge": ("stats", "cost", "context", "prices", "check", "annotate", "judge", "compare"),
    "Watch an app": ("apps", "app", "runs"),
    "Take out and bring in": ("export", "import", "restore", "forward"),
    "Look after the store": ("verify", "rebuild", "remask", "forget", "prune", "erase", "backup", "recover"),
    "Work with a team": ("login", "logout", "serve", "token", "people", "audit", "alerts", "adopt", "shard"),
}


class Commands(PlainErrors):
    """The commands in this package's modules, and one for each question that declares it."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands or isinstance(self.commands[cmd_name], click.Group):
            self._add_questions(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_questions()
        return super().list_commands(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        every = self.list_commands(ctx)
        width, listed = max(map(len, every)), {name for names in SECTIONS.values() for name in names}
        for title, names in (SECTIONS | {"Other": tuple(it for it in every if it not in listed)}).items():
            if commands := [(name, self.commands[name]) for name in names if name in every]:
                with formatter.section(title):
                    room = formatter.width - width - 6
                    formatter.write_dl([(name.ljust(width), it.get_short_help_str(room)) for name, it in commands])

    def _add_questions(self, wanted: str | None = None) -> None:
        from asz_collector.cli.questions import QuestionCommand
        from asz_collector.features import all_questions

        for question in all_questions():
            if question.command and wanted in (None, (words := question.command.name.split())[0]):
                group = self.commands[words[0]] if words[1:] else self
                assert isinstance(group, click.Group)
                group.add_command(QuestionCommand(question, question.command))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="asz")
@settings_options
@url_option
def main() -> None:
    """Collects what AI agents did, and assembles it into conversations to replay, search and measure.

    Start with `asz view`.
    """
    garbage.collect_seldom()


for _module in pkgutil.iter_modules(__path__):
    if _module.name not in ("questions", "examination"):  # They are loaded only for a command that needs them.
        for _command in getattr(importlib.import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
            main.add_command(_command)
