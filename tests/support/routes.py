"""Calls any route of the table and any MCP tool, so that a new one is tested without being named."""

import re
from collections import defaultdict
from urllib.parse import unquote, urlencode

from asz_collector.core.errors import AszError
from asz_collector.core.settings import Settings
from asz_collector.features import all_questions
from asz_collector.mcp.tools import all_tools
from asz_collector.queries.arguments import parameters_of
from asz_collector.queries.client_choice import connect

# Values with which a route would show something, by the name of its parameter.
EXAMPLES = {"q": "wombat", "by": "project", "format": "json", "generation": 0, "offset": 0, "length": 10}
EXAMPLES |= {
    "path": "cart.py",
    "app": "travel",
    "sha": "abc1234",
    "name": "project",
    "a": "runtime=claude-code",
    "b": "runtime=langgraph",
}


def called_tools(server, token, names):
    """What each MCP tool answers or complains of, by its name."""
    values = EXAMPLES | names | {"session": names["id"], "query": EXAMPLES["q"], "place": "cart.py:1"}
    answers = {}
    for name, tool in all_tools().items():
        wanted = [key for key, it in tool.parameters.items() if it.is_required or key in ("query", "path", "sha")]
        try:
            with connect(Settings(url=server.url, token=token)) as client:
                answers[name] = repr(tool.answer(client, {it: values[it] for it in wanted}))
        except AszError as error:
            answers[name] = error.with_hint
    return answers


def call_tool(machine, name, /, **arguments):
    """What an MCP tool answers from the machine's store."""
    with connect(Settings(store=machine.store)) as client:
        return all_tools()[name].answer(client, arguments)


def question_at(path, method="GET"):
    """The question whose route has this path, and the arguments that the path holds."""
    for question in all_questions():
        pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", question.path or "")
        if question.method == method and (match := re.fullmatch(pattern, path)):
            return question, {name: unquote(it) for name, it in match.groupdict().items()}
    raise LookupError(path)


def address(route, names):
    """Fills in the route's path, and those of its parameters that it needs to show something."""
    values = defaultdict(
        lambda: "1", EXAMPLES | names | (names.get("sent", {}) if route.path.endswith("/sent") else {})
    )
    wanted = [*EXAMPLES, "source", "session_id"]
    has_body = route.question and route.question.has_body
    fields = [] if has_body else [it for struct in route.parameters for it in parameters_of(struct).values()]
    fields = [it for it in fields if f"{{{it.name}}}" not in route.path and (it.is_required or it.name in wanted)]
    query = {it.name: values[it.name] for it in fields if not it.choices or values[it.name] in it.choices}
    return f"{route.path.format_map(values)}?{urlencode(query)}"
