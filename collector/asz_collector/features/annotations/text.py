"""Prints annotations in a terminal."""

from asz_collector.features.annotations.types import Annotations
from asz_collector.rendering import terminal
from asz_collector.rendering.plain import in_words
from asz_collector.rendering.terminal import local_time, print_table


def print_annotations(found: Annotations) -> None:
    if not found["annotations"]:
        terminal.note("No annotations.")
        return
    rows = (
        (it["id"], it["kind"], it["step"], it["author"], local_time(it["time"]), in_words(it))
        for it in found["annotations"]
    )
    print_table(("ID", "KIND", "STEP", "AUTHOR", "TIME", "VALUE"), rows)
