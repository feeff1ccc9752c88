"""How often each way of searching finds a Talk that is asked for in other words."""

import tempfile
from pathlib import Path

import click

from benchmarks.figures import Figure
from samples.processes import Machine

WAYS = {
    "all the words": ("--sort", "relevance"),
    "any of the words, by relevance": ("--any", "--sort", "relevance"),
    "meaning": ("--mode", "meaning"),
}


@click.command()
@click.argument("history", type=click.Path(exists=True, file_okay=False, resolve_path=True))
def main(history):
    """HISTORY holds projects/, with the transcripts that paraphrases.tsv names."""
    lines = Path(__file__).with_name("paraphrases.tsv").read_text().splitlines()
    asked = [it.split("\t") for it in lines if not it.startswith("#")]
    with tempfile.TemporaryDirectory(prefix="asz-bench-") as folder, Machine(Path(folder)) as machine:
        machine.asz("collect", "--once", CLAUDE_CONFIG_DIR=history)
        wanted = [(query, machine.json("show", session, "--talk", talk)["id"]) for session, talk, query in asked]
        while (indexed := machine.json("search", "it", *WAYS["meaning"])["indexed"])["talks"] < indexed["of"]:
            pass
        click.echo(f"{len(wanted)} model-written queries, {indexed['of']} Talks, {indexed['model']}")
        for name, options in WAYS.items():
            found = [(talk, _talks(machine, query, options)) for query, talk in wanted]
            for first in (1, 5):
                right = sum(talk in talks[:first] for talk, talks in found)
                click.echo(Figure(f"{name}: among the first {first}", right, f"of {len(wanted)}"))


def _talks(machine, query, options):
    """A hit on any step of a Talk counts as that Talk."""
    return list(dict.fromkeys(it["talk"] for it in machine.json("search", query, *options)["hits"]))


if __name__ == "__main__":
    main()
