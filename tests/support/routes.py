"""Calls any route of the table and any MCP tool, so that a new one is tested without being named."""

import inspect
from collections import defaultdict
from urllib.parse import urlencode

import msgspec

from asz_collector.core.errors import AszError
from asz_collector.mcp.collector import Collector
from asz_collector.mcp.server import TOOLS, History

# Values with which a route would show something, by the name of its parameter.
EXAMPLES = {"q": "wombat", "by": "project", "format": "json", "generation": 0, "offset": 0, "length": 10}
EXAMPLES |= {
    "path": "cart.py",
    "sha": "abc1234",
    "name": "project",
    "a": "runtime=claude-code",
    "b": "runtime=langgraph",
}


def called_tools(server, token, names):
    """What each MCP tool answers or complains of, by its name."""
    history = History(Collector(server.url, token, allow_cleartext_token=False), server.url)
    values = EXAMPLES | names | {"session": names["id"], "query": EXAMPLES["q"], "place": "cart.py:1"}
    answers = {}
    for tool in TOOLS:
        _, *parameters = inspect.signature(tool).parameters.values()
        arguments = {it.name: values[it.name] for it in parameters if it.default is it.empty or it.name == "query"}
        try:
            answers[tool.__name__] = repr(tool(history, **arguments))
        except AszError as error:
            answers[tool.__name__] = str(error)
    return answers


def address(route, names):
    """Fills in the route's path, and those of its parameters that it needs to show something."""
    values = defaultdict(
        lambda: "1", EXAMPLES | names | (names.get("sent", {}) if route.path.endswith("/sent") else {})
    )
    wanted = [*EXAMPLES, "source", "session_id"]
    fields = [it for struct in route.parameters for it in msgspec.structs.fields(struct)]
    query = {it.encode_name: values[it.encode_name] for it in fields if it.required or it.encode_name in wanted}
    return f"{route.path.format_map(values)}?{urlencode(query)}"
