"""Tells from a command's words whether it may change a file. It cannot see what a script or a build does."""

import re

_ANY_FILE = re.compile(
    r"\bgit\b[^|;&\n]*? (?:checkout(?! -[bB] )|switch(?! -c )|restore|stash|reset|merge|pull|rebase|apply|revert)\b"
    r"|\bcherry-pick\b|--(?:fix|write|in-place)\b"
    r"|\b(?:ruff format|cargo fmt|gofmt -w|black|isort|(?:run|make) (?:format|fmt))\b"
    r"|\b(?:sed|perl) +-\w*i|\bpatch +[-<]"
)
_WRITES = re.compile(
    r"(?:^|[\s(])(?:rm|mv|cp|tee|truncate|dd|ln|unlink|Set-Content|Remove-Item|Move-Item|Out-File)\s"
    r"|open\(.*['\"][wa]|write_text|writeFile"
)
_SEPARATORS = re.compile(r"&&|\|\|?|;|\n")
_ONLY_LOOKS = re.compile(r"--(?:check|diff|dry-run)\b|\bstash (?:list|show)\b|^\s*git\b.* commit\b")


def writes(command: str, name: str) -> bool:
    """Says whether a part of the command names the file, and looks as if it changes it."""
    if name not in command:
        return False
    named = rf"(?<![\w.-]){re.escape(name)}(?![\w.-])"
    return bool(re.search(rf">\s*\S*?{named}", command)) or any(
        re.search(named, part) and (_WRITES.search(part) or _ANY_FILE.search(part)) for part in _parts(command)
    )


def may_write_any(command: str) -> bool:
    return any(map(_ANY_FILE.search, _parts(command)))


def _parts(command: str) -> list[str]:
    return [part for part in _SEPARATORS.split(command) if not _ONLY_LOOKS.search(part)]
