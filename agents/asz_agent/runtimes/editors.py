"""What VS Code and the editors built on it have in common: their user folder, and how it names a workspace."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import platformdirs

# A .code-workspace file is JSON with comments.
_LISTED_FOLDER = re.compile(r'^(?!\s*//).*?"(path|uri)"\s*:\s*("(?:[^"\\\n]|\\.)*")')
_DRIVE = re.compile(r"/?([A-Za-z]:.*)")


def user_folder(editor: str) -> Path:
    return platformdirs.user_config_path(roaming=True) / editor / "User"


def parsed(data: bytes | None) -> dict[str, Any] | None:
    """Parses a JSON object, or returns None. Unlike msgspec, it accepts the lone surrogates that JavaScript writes."""
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads((data or b"").decode("utf-8-sig", "replace"), strict=False, parse_constant=lambda _: None)
        return value if isinstance(value, dict) else None
    return None


def objects_in(value: object) -> list[dict[str, Any]]:
    return [it for it in value if isinstance(it, dict)] if isinstance(value, list) else []


def workspace_folders(storage: Path) -> tuple[str, ...]:
    """Returns the folders of the workspace whose state is in `storage`, or none if they are unknown."""
    with contextlib.suppress(OSError, ValueError):
        match parsed((storage / "workspace.json").read_bytes()):
            case {"folder": str(uri)}:
                return (path_in(uri),)
            case {"workspace": str(uri)} if uri.startswith("file:"):
                return _listed_in(uri)
    return ()


def path_in(uri: str) -> str:
    """Returns the path in a URI. For a remote workspace, it is the path on the other machine."""
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="replace")
    if parts.scheme == "file" and parts.netloc:
        return f"//{unquote(parts.netloc)}{path}"
    return drive[1] if (drive := _DRIVE.fullmatch(path)) else path


def _listed_in(uri: str) -> tuple[str, ...]:
    text, folders = Path(path_in(uri)).read_text("utf-8-sig", "replace"), []
    for piece in re.split(r"\n|(?<=\}),", text.partition('"folders"')[2].partition("]")[0]):
        if entry := _LISTED_FOLDER.match(piece):
            named = json.loads(entry[2]).replace("\\", "/")
            if entry[1] == "uri":
                folders.append(path_in(named))
            else:
                folders.append(named if _DRIVE.fullmatch(named) else path_in(urljoin(uri, named)).rstrip("/"))
    return tuple(folders)
