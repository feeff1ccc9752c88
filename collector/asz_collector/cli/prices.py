"""`asz prices`."""

import click

from asz_collector.cli import common, output

_KINDS = ("input", "output", "cache_read", "cache_write")


@click.command()
@common.filter_options
@click.option("--refresh", is_flag=True, help="Download the newest list prices first. asz never does so by itself.")
@click.option("--from", "url", metavar="URL", help="Refresh from this copy of the list, which may be a file: URL.")
@common.as_json
@common.settings_options
def prices(refresh: bool, url: str | None, as_json: bool) -> None:
    """Lists each model seen, its price and where that came from."""
    from asz_collector.core import figures
    from asz_collector.projections import price_list
    from asz_collector.queries.totals import prices as queries

    if refresh or url:
        output.note(f"The list now has {price_list.refresh(url):,} models. `asz rebuild` applies it to stored calls.")
    with common.reading() as view:
        found = queries.prices(view, common.filters(view))
    if as_json:
        output.print_json(found)
        return
    output.print_table(
        (
            "MODEL",
            ">CALLS",
            ">UNPRICED",
            ">EST. COST",
            ">INPUT",
            ">OUTPUT",
            ">CACHE READ",
            ">CACHE WRITE",
            "PRICE FROM",
        ),
        (
            (
                *(it["model"], f"{it['calls']:,}", f"{it['calls_without_price']:,}", figures.dollars(it["cost_usd"])),
                *(f"{rates[kind]:g}" if (rates := it["per_million"]) else None for kind in _KINDS),
                it["source"] or "no price",
            )
            for it in found["models"]
        ),
    )
    output.note(f"US dollars for a million tokens. The list is {found['edition']}.")
    for warning in found["warnings"]:
        output.note(warning)
    if lines := found["lines_to_add"]:
        click.echo("\nTry --refresh, or put these in asz.yaml with the provider's prices, and run `asz rebuild`:\n")
        output.print_text("\n  ".join(["prices:", *lines]))


COMMANDS = (prices,)
