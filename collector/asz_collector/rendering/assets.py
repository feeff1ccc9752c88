"""The scripts and styles of the pages."""

import hashlib
from pathlib import Path

FOLDER = Path(__file__).with_name("static")
STYLES = ("tokens.css", "base.css", "components.css", "text.css")  # Those of every page.
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.iterdir()))).hexdigest()
# It changes with their content, so a browser keeps them without asking again.
URL = f"/static/{_DIGEST[:12]}"
