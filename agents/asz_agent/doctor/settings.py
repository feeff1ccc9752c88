"""Reports the settings that differ from their default, and where each came from."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from asz_agent import config
from asz_agent.doctor.report import Result, note, ok, problem
from asz_agent.settings import AgentSettings

# Other lists and mappings can hold a webhook's address, a key, or a pattern that spells out a secret.
_SHOWN_WHOLE = ("roots", "skip_runtimes", "enable_runtimes", "include", "exclude", "allowed_hosts", "checks")
_SECRET = re.compile(r"(?<!cleartext_)token|secret|password|webhook|(?<!tls)_key")


def refused(error: Exception) -> Result:
    return problem("settings", str(error), "correct the setting; nothing is read or checked until then")


def in_force(settings: AgentSettings, options: Mapping[str, Any], ignored: Collection[str] = ()) -> Iterator[Result]:
    paths = config.files(options.get("config"))
    if paths:
        yield ok("settings", f"read from {', then '.join(str(path.absolute()) for path in paths)}")
    else:
        yield ok("settings", f"no asz.yaml in {' or '.join(map(str, config.config_folders()))}")
    if warning := config.unread_file_warning(options.get("config")):
        yield problem("settings", "commands that collect, send or remove refuse to run in this folder", warning)
    defaults = type(settings)()
    for key, given in config.given_values(type(settings), paths, options, ignored).items():
        if str(getattr(settings, key)) == str(getattr(defaults, key)):
            continue
        for origin, value in given:
            is_plain = not isinstance(value, dict | list | tuple) or key in _SHOWN_WHOLE
            shown = f"is {value}" if is_plain and not _SECRET.search(key) else "is set"
            yield ok("settings", f"{key} {shown}, from {origin}")
    if not settings.mask:
        yield note("settings", "masking is off, so secrets in transcripts are stored", "remove `mask: false`")
