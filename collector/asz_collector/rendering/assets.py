"""The scripts and styles of the pages."""

import hashlib
from pathlib import Path

FOLDER = Path(__file__).with_name("static")
STYLES = ("tokens.css", "base.css", "components.css", "text.css")  # Every page loads these.
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.iterdir()))).hexdigest()
# The URL changes with the files' content, so a browser can cache them indefinitely.
URL = f"/static/{_DIGEST[:12]}"
