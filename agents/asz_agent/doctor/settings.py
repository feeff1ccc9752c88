"""The settings that are not at their default, and where each came from."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from asz_agent import config
from asz_agent.doctor.report import Result, note, ok, problem
from asz_agent.settings import AgentSettings

# Other lists and mappings can hold a webhook's address, a key, or a pattern that spells out a secret.
_SHOWN_WHOLE = ("roots", "skip_runtimes", "include", "exclude", "allowed_hosts", "checks")
_SECRET = re.compile(r"(?<!cleartext_)token|secret|password|webhook|(?<!tls)_key")


def refused(error: Exception) -> Result:
    return problem("settings", str(error), "correct it; nothing is read or checked until then")


def in_force(
    settings: AgentSettings, file: Path | None, options: Mapping[str, Any], ignored: Collection[str] = ()
) -> Iterator[Result]:
    path = file or config.default_file()
    users = config.file_in(config.config_folder())
    yield ok("settings", f"read from {path.absolute()}" if path else f"no asz.yaml here or in {config.config_folder()}")
    if path and users and not path.samefile(users):
        yield note("settings", f"{users} is not read", "only one file is; copy what should hold into the other")
    defaults = type(settings)()
    for key, (where, value) in config.given_values(type(settings), path, options, ignored).items():
        if value is not None and str(getattr(settings, key)) != str(getattr(defaults, key)):
            is_plain = not isinstance(value, dict | list | tuple) or key in _SHOWN_WHOLE
            shown = f"is {value}" if is_plain and not _SECRET.search(key) else "is set"
            yield ok("settings", f"{key} {shown}, from {where.removesuffix(f': {key}')}")
    if not settings.mask:
        yield note("settings", "masking is off, so secrets in transcripts are stored", "remove `mask: false`")
