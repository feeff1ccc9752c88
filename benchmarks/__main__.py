import compileall
import tempfile
from pathlib import Path

import click

from benchmarks import (
    apps,
    collecting,
    commands,
    cost,
    idle,
    live,
    masking,
    nesting,
    pages,
    reading,
    review,
    searching,
    spans,
    team,
    work,
)
from benchmarks.forwarding import forward, long_run
from benchmarks.workbench import Workbench

USUAL = (
    *(forward, long_run, review.review, cost.cost, commands.commands, commands.mcp),
    *(collecting.collect, collecting.scaling, collecting.workers, collecting.startup, collecting.clears),
    *(reading.api, reading.backfill, searching.search, searching.rows, work.work, nesting.nesting),
    *(live.live, spans.otlp, spans.overload, pages.replay, pages.dashboard, masking.masking, apps.apps),
)
BENCHMARKS = {
    each.__name__: each for each in (*USUAL, team.team, team.team_on_citus, team.postgres_size, idle.idle, pages.index)
}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--history", type=FOLDER, help="A folder that holds Claude Code's projects/. Default: 110 MB, generated.")
@click.option("--large", type=FOLDER, help="The same, ten times as large.")
@click.option("--peer", type=click.Path(exists=True, resolve_path=True, path_type=Path), help="The agentsview program.")
@click.option("--runs", type=click.IntRange(1), default=5, show_default=True, help="Runs of `collect`.")
@click.option("--review", "reviewed", type=(FOLDER, str), help="A working copy, and a range of commits of --history.")
def main(names, history, large, peer, runs, reviewed):
    """Runs the named benchmarks, or all but those that take minutes each or need PostgreSQL."""
    # As pip does for any install but an editable one.
    for package in ("proto", "agents", "assembler", "collector"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="asz-bench-") as folder:
        bench = Workbench(Path(folder), runs, peer, history, large, reviewed)
        for benchmark in [BENCHMARKS[name] for name in names] or USUAL:
            click.echo(benchmark.__name__)
            for figure in benchmark(bench):
                click.echo(figure)


if __name__ == "__main__":
    main()
