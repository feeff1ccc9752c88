"""Lays out an app's graph from top to bottom, for drawing as SVG."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from asz_collector.features.apps.types import Edge, NamedFigures
from asz_collector.projections.timings import START

MAX_NODES = 60
WIDTH, HEIGHT, START_HEIGHT = 196, 66, 26
_ACROSS, _DOWN, _MARGIN = WIDTH + 20, 40, 56


class Box(NamedTuple):
    x: int
    y: int
    height: int
    node: NamedFigures | None  # None for the start.
    width: int = WIDTH


class Arrow(NamedTuple):
    path: str
    x: int  # The position of its label.
    y: int
    edge: Edge


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]
    left_out: int  # The nodes that ran least, in a graph that is too large to draw.


def drawing(nodes: Sequence[NamedFigures], edges: Sequence[Edge]) -> Drawing:
    drawn = {it["name"]: it for it in sorted(nodes, key=lambda it: (-it["runs"], it["name"]))[:MAX_NODES]}
    edges = [it for it in edges if it["target"] in drawn and (it["source"] in drawn or it["source"] == START)]
    layers = _layers([START, *drawn], edges)
    width = 2 * _MARGIN + max(map(len, layers)) * _ACROSS - (_ACROSS - WIDTH)
    boxes, top = {}, 2
    for layer in layers:
        left = (width - len(layer) * _ACROSS + _ACROSS - WIDTH) // 2
        for number, name in enumerate(layer):
            boxes[name] = Box(left + number * _ACROSS, top, HEIGHT if name in drawn else START_HEIGHT, drawn.get(name))
        top += max(boxes[name].height for name in layer) + _DOWN
    arrows = [_arrow(boxes[it["source"]], boxes[it["target"]], it) for it in edges]
    return Drawing(width, top - _DOWN + 2, list(boxes.values()), arrows, len(nodes) - len(drawn))


def _layers(names: Sequence[str], edges: Sequence[Edge]) -> list[list[str]]:
    """Assigns each node to a layer below all that lead to it. The edges that close a loop point back up."""
    following = defaultdict(list)
    for edge in sorted(edges, key=lambda it: -it["runs"]):
        following[edge["source"]].append(edge["target"])
    visited: dict[str, None] = {}
    finished: list[str] = []

    def visit(name: str) -> None:
        if name not in visited:
            visited[name] = None
            for target in following[name]:
                visit(target)
            finished.append(name)

    for name in names:
        visit(name)
    depth = {name: int(name != START) for name in names}
    for name in reversed(finished):
        for target in following[name]:
            if finished.index(target) < finished.index(name):
                depth[target] = max(depth[target], depth[name] + 1)
    return [[name for name in visited if depth[name] == level] for level in sorted(set(depth.values()))]


def _arrow(source: Box, target: Box, edge: Edge) -> Arrow:
    bottom = source.y + source.height
    if 0 < target.y - bottom <= _DOWN + HEIGHT - START_HEIGHT:
        start, end, middle = source.x + WIDTH // 2, target.x + WIDTH // 2, (bottom + target.y) // 2
        path = f"M{start} {bottom}C{start} {middle} {end} {middle} {end} {target.y}"
        return Arrow(path, (start + end) // 2 + 6, middle + 3, edge)
    # A loop goes round the right side, and an edge that skips a layer goes round the left.
    is_loop = target.y <= source.y
    start, end = (box.x + WIDTH if is_loop else box.x for box in (source, target))
    side = max(start, end) + _MARGIN - 12 if is_loop else min(start, end) - _MARGIN + 12
    leaves, arrives = source.y + source.height // 2 + 10, target.y + target.height // 2 - 10
    path = f"M{start} {leaves}C{side} {leaves} {side} {arrives} {end} {arrives}"
    return Arrow(path, side - 30 if is_loop else side + 14, (leaves + arrives) // 2 + 4, edge)
