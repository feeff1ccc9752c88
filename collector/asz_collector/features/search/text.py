"""Presents search results in a terminal and to a model."""

import shlex
from itertools import pairwise

import click

from asz_agent.terminal import printable
from asz_collector.core.figures import counted
from asz_collector.features.search.types import Hits, SearchHit
from asz_collector.queries.client import Client
from asz_collector.queries.types import Json
from asz_collector.rendering import terminal
from asz_collector.rendering.model_text import cite, picked, quoted
from asz_collector.rendering.terminal import local_time


def print_hits(page: Hits) -> None:
    terminal.print_page(page, "hits", _print_hits)
    for it in page["suggestions"]:
        terminal.note(f"Try: asz search {shlex.quote(it['q'])}  ({it['why'].replace('_', ' ')})")
    if (indexed := page.get("indexed")) and indexed["talks"] < indexed["of"]:
        terminal.note(f"Only {indexed['talks']:,} of {counted(indexed['of'], 'Talk')} are indexed by meaning so far.")
        terminal.note("Each such search indexes more, and `asz view` or `asz serve` does the rest.")


def _print_hits(hits: list[SearchHit]) -> None:
    for hit in hits:
        what = (hit["name"] or hit["kind"]) + " (failed)" * hit["failed"]
        told = (hit["link_id"], hit["step"], local_time(hit["time"]), what, hit["title"])
        terminal.print_line("  ".join(filter(None, told)))
        edges = [0, *(edge for span in hit["highlights"] for edge in span), None]
        pieces = (printable(hit["snippet"][start:end]) for start, end in pairwise(edges))
        click.echo("    " + "".join(click.style(it, bold=True) if odd % 2 else it for odd, it in enumerate(pieces)))


def describe_hits(found: Hits, client: Client) -> Json:
    indexed = found.get("indexed")
    return {
        "hits": [
            {
                **cite(client, it["link_id"], it["step"]),
                **picked(it, "talk", "time", "kind", "failed"),
                **quoted(name=it["name"], snippet=it["snippet"], title=it["title"], project=it["project"]),
            }
            for it in found["hits"]
        ],
        "next": found["next"],
        "suggestions": [it["q"] for it in found["suggestions"]] or None,
        "indexed": indexed,
        "advice": "Not every Talk is indexed yet: ask again." if indexed and indexed["talks"] < indexed["of"] else None,
    }
