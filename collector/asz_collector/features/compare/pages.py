"""The page that compares two groups of sessions or Talks."""

from asz_collector.core import figures
from asz_collector.core.errors import Ambiguous, BadRequest, NotFound
from asz_collector.features.compare import comparison, text
from asz_collector.features.compare.types import NOUNS, Sides
from asz_collector.queries import filter_values, label_filters
from asz_collector.queries.parameters import Filters
from asz_collector.queries.view import View
from asz_collector.rendering.pages import Html, PageRequest, page
from asz_collector.rendering.responses import render_filtered

MAX_CHOICES = 8
MAX_ATTRIBUTE_KEYS = 5

_PERIODS = {
    "Last 24 hours": "since=1d",
    "The day before": "since=2d until=1d",
    "Last 7 days": "since=7d",
    "The 7 days before": "since=14d until=7d",
    "Last 30 days": "since=30d",
    "The 30 days before": "since=60d until=30d",
}


@page("/compare", Sides, Filters)
def comparison_page(request: PageRequest) -> Html:
    sides = request.parameters(Sides)

    def results(filters: Filters) -> dict[str, object]:
        try:
            return {"found": comparison.compare(request.view, sides, filters)} if sides.a and sides.b else {}
        except (BadRequest, NotFound, Ambiguous) as error:
            return {"problem": str(error)}

    writers = {"written": text.written, "between": text.written_interval}
    context = {"sides": sides, "noun": NOUNS[sides.unit], "pickers": _pickers(request.view)}
    return render_filtered(request, "compare/compare.html", results, **context, **writers)


def _pickers(view: View) -> dict[str, dict[str, str]]:
    """Returns the sides that a reader can pick, grouped by heading, each as its name and its filter.

    The most used values come first.
    """
    attributes: dict[str, dict[str, str]] = {}
    for pair in label_filters.existing(view, "attr"):
        key, _, value = pair.partition("=")
        attributes.setdefault(key, {})[value] = _side("attr", pair)
    varying = sorted((key for key in attributes if len(attributes[key]) > 1), key=lambda it: "version" not in it)
    pickers = {key: attributes[key] for key in varying[:MAX_ATTRIBUTE_KEYS]} | {"Period": _PERIODS}
    for name in ("model", "runtime", "project", "tag"):
        values = filter_values.existing(view, name)
        names = map(figures.last_part, values) if name == "project" else values
        if len(values) > 1:
            pickers[name.capitalize()] = {it: _side(name, it) for it in names}
    return {heading: dict(list(choices.items())[:MAX_CHOICES]) for heading, choices in pickers.items()}


def _side(name: str, value: str) -> str:
    if '"' in value:
        return f"{name}='{value}'"
    return f'{name}="{value}"' if " " in value or "'" in value else f"{name}={value}"
