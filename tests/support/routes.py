"""Calls any route of the table, so that a new one is tested without being named."""

from collections import defaultdict
from urllib.parse import urlencode

import msgspec

# Values with which a route would show something, by the name of its parameter.
EXAMPLES = {"q": "wombat", "by": "project", "format": "json", "generation": 0, "offset": 0, "length": 10}
EXAMPLES |= {"path": "cart.py", "sha": "abc1234", "name": "project"}


def address(route, names):
    """Fills in the route's path, and those of its parameters that it needs to show something."""
    values = defaultdict(
        lambda: "1", EXAMPLES | names | (names.get("sent", {}) if route.path.endswith("/sent") else {})
    )
    wanted = [*EXAMPLES, "source", "session_id"]
    fields = [it for struct in route.parameters for it in msgspec.structs.fields(struct)]
    query = {it.encode_name: values[it.encode_name] for it in fields if it.required or it.encode_name in wanted}
    return f"{route.path.format_map(values)}?{urlencode(query)}"
