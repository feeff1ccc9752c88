"""Lists the commands in `asz --help` by the job that they do."""

import click

from asz_collector.cli.common import PlainErrors

JOBS = {
    "Collect": ("view", "collect", "sources", "status", "doctor"),
    "Find and read": ("list", "search", "show", "errors", "lineage", "digest", "brief", "mcp"),
    "Trace code to its prompt": ("files", "diff", "commit", "blame"),
    "Measure and judge": ("stats", "context", "prices", "check", "annotate", "judge", "compare"),
    "Take out and bring in": ("export", "import", "restore"),
    "Look after the store": ("verify", "rebuild", "remask", "forget", "prune", "erase", "backup"),
    "Run it for a team": ("serve", "token", "people", "audit", "alerts", "adopt", "shard"),
}


class CommandsByJob(PlainErrors):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        # A program may add commands of its own.
        listed = {name for names in JOBS.values() for name in names}
        for job, names in (JOBS | {"Other": tuple(sorted(self.commands.keys() - listed))}).items():
            if commands := [(name, self.commands[name]) for name in names if name in self.commands]:
                with formatter.section(job):
                    room = formatter.width - width - 6
                    formatter.write_dl([(name.ljust(width), it.get_short_help_str(room)) for name, it in commands])
