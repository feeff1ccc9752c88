"""Exports a session as one HTML page that needs no server and no network."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files

from asz_collector.queries.lookup import Session
from asz_collector.queries.session.overview import timeline
from asz_collector.rendering import assets
from asz_collector.rendering.environment import templates
from asz_collector.rendering.replay import Replay

_STATIC = files("asz_collector.rendering") / "static"
_STYLES = (*assets.STYLES, "chat.css", "replay.css")


def session_html(session: Session) -> Iterator[str]:
    # A module in a data URL has no folder to import from, so the modules get bare names in an import map.
    modules = {
        f"asz/{file.name}": _data_url("text/javascript", file.read_text("utf-8").replace('from "./', 'from "asz/'))
        for file in sorted(_STATIC.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    import_map = json.dumps({"imports": modules})
    return templates.get_template("export.html").generate(
        r=Replay(session, offline=True),
        timeline=timeline(session),
        import_map=import_map,
        import_map_digest=base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode(),
        script=modules["asz/replay.js"],
        styles=[_data_url("text/css", (_STATIC / name).read_text("utf-8")) for name in _STYLES],
    )


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
