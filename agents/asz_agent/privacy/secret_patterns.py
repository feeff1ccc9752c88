"""Finds the secrets that are masked by default."""

import re
from collections.abc import Iterator

import re2

Span = tuple[int, int]

_TOKENS = (
    r"sk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{20,}",  # Anthropic, OpenAI, OpenRouter, Langfuse
    r"sk-[A-Za-z0-9]{32,}",  # OpenAI's older keys, DeepSeek
    r"(?:xai-|gsk_|pplx-|hf_|r8_)[A-Za-z0-9]{30,}",  # xAI, Groq, Perplexity, Hugging Face, Replicate
    r"lsv2_(?:pt|sk)_\w{32,}",  # LangSmith
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}|gl(?:pat|rt|dt|ptt)-[\w-]{20,}",  # GitHub, GitLab
    r"x(?:ox[abeprs]|app)-[A-Za-z0-9-]{10,}",  # Slack
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}",  # package registries
    r"SG\.[\w-]{16,}\.[\w-]{16,}|do[opr]_v1_[a-f0-9]{40,}|hvs\.[\w-]{24,}",  # SendGrid, DigitalOcean, Vault
    r"eyJ[\w-]{8,}\.eyJ[\w-]{2,}\.[\w-]*",  # JWT
)
# A token starts a word. In JSON that can be right after an escape which ends in a letter, or after a colour code.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[bfnrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m)"
_ASSIGNED = r"""[\\"']*\s?[ ]*[=:][ ]*[\\"']*"""

# Each has one group: the secret, or the header that a private key follows.
_PATTERNS = (
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----)",
    rf"{_WORD_START}({'|'.join(_TOKENS)})",
    r""":\\?/\\?/[^\x00-\x20"'\\/:@]*:([^\x00-\x20"\\/]+)@""",
    rf"(?i:secret_?access_?key){_ASSIGNED}([A-Za-z0-9+/]{{40,}})",
    rf"(?i:authorization){_ASSIGNED}(?i:bearer|basic|token) ([\w.~+/=-]{{16,}})",
    r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
)


def _latin1() -> re2.Options:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    return options


_SECRET = re2.compile("|".join(_PATTERNS).encode(), _latin1())
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/=]{40,}")
_KEY_HEADERS_BYTES = 256  # The most that stands between a key's first line and its body, or its body and its end.
_KEY_INDENT_BYTES = 64  # The most between two lines of its body: line numbers, quotes and indentation.


def find_secrets(data: bytes) -> Iterator[Span]:
    key_end = 0
    for match in _SECRET.finditer(data):
        start, end = match.span(match.lastindex)
        if match.lastindex > 1:
            yield start, end
        elif start >= key_end and (body := _key_body(data, end)):
            key_end = body[1]
            yield body


def _key_body(data: bytes, header_end: int) -> Span | None:
    """Follows the lines of base64, so a key that is cut short is found and code that only names the header is not."""
    first = _next_key_line(data, header_end, _KEY_HEADERS_BYTES)
    if not first:
        return None
    last = first
    while following := _next_key_line(data, last.end(), _KEY_INDENT_BYTES):
        last = following
    footer = _nearby(data, last.end(), _KEY_HEADERS_BYTES).find(b"-----END")
    return first.start(), last.end() + max(footer, 0)


def _next_key_line(data: bytes, position: int, within: int) -> re.Match[bytes] | None:
    before_footer = _nearby(data, position, within + 40).partition(b"-----END")[0]
    found = _KEY_LINE.search(before_footer)
    return _KEY_LINE.match(data, position + found.start()) if found else None


def _nearby(data: bytes, position: int, length: int) -> bytes:
    """Stops at the next JSON record, so that the result does not depend on where batches are cut."""
    return data[position : position + length].partition(b"\n{")[0]
