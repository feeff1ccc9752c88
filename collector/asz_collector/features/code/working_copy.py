"""Asks git about the lines of a file in a working copy."""

import re
import subprocess
from pathlib import Path
from typing import Any

from asz_collector.core.errors import AszError, BadRequest

_PLACE = re.compile(r"(.+?):(\d{1,9})(?:[-,](\d{1,9}))?")


def blamed_lines(place: str) -> list[dict[str, Any]]:
    """Takes FILE, FILE:LINE or FILE:FIRST-LAST. Gives the fields of a `blame.Line` for each."""
    match = None if Path(place).is_file() else _PLACE.fullmatch(place)
    file = Path(match[1] if match else place).expanduser()
    if not file.is_file():
        raise BadRequest(f"{file}: no such file in a working copy")
    path = _git(file, "rev-parse", "--show-prefix").removesuffix("\n") + file.name
    if _git(file, "ls-files", "--", file.name) and _git(file, "rev-list", "-n1", "--all"):
        lines = _parsed(_git(file, "blame", "--line-porcelain", "--no-textconv", "--", file.name), path)
    else:
        text = file.read_bytes().decode("utf-8-sig", "replace")
        lines = [{"path": path, "text": it} for it in text.removesuffix("\n").split("\n") if text]
    texts = ["", *(it["text"].removeprefix("\ufeff").removesuffix("\r") for it in lines), ""]
    first, last = (int(match[2]), int(match[3] or match[2])) if match else (1, len(lines))
    if match and not 1 <= first <= last <= len(lines):
        raise BadRequest(f"{place}: the file has the lines 1 to {len(lines)}")
    return [
        lines[at - 1] | {"number": at, "text": texts[at], "above": texts[at - 1], "below": texts[at + 1]}
        for at in range(first, last + 1)
    ]


def _parsed(porcelain: str, path: str) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = []
    fields: dict[str, str] = {}
    for row in porcelain.removesuffix("\n").split("\n") if porcelain else ():
        if not row.startswith("\t"):
            name, _, value = row.partition(" ")
            fields |= {name: value} if fields else {"sha": name}
            continue
        commit = {"sha": fields["sha"], "committed": 1000 * int(fields["committer-time"])}
        then = path if fields["filename"].startswith('"') else fields["filename"]
        lines.append({"path": then, "text": row[1:], **(commit if fields["sha"].strip("0") else {})})
        fields = {}
    return lines


def _git(file: Path, *arguments: str) -> str:
    # A repository's own settings can name a program for git to run.
    command = ("git", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotepath=false", *arguments)
    try:
        done = subprocess.run(command, cwd=file.parent, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except FileNotFoundError:
        raise AszError("blame needs the program git, which is not on the PATH") from None
    if done.returncode:
        raise AszError(f"{file}: git says: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")
