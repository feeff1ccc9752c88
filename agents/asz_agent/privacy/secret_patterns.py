"""Finds the secrets that are masked by default: by their shape here, and by their names in secret_names.

One pass of RE2 finds the places that are worth a look. It has no groups, which would take it off its fastest path.
"""

import base64
import functools
import re
from collections.abc import Iterator

import re2

from asz_agent.privacy import escapes, secret_names, secret_stores
from asz_agent.privacy.fields import Span
from asz_agent.privacy.secret_values import is_filler, is_placeholder, is_wordy, looks_random

# How a token begins, and the rest of it.
_TOKENS = (
    (r"sk-(?:ant|proj|svcacct|admin|or|lf)-", r"[\w-]{20,}"),  # Anthropic, OpenAI, OpenRouter, Langfuse
    (r"c?sk-", r"[A-Za-z0-9]{32,}"),  # OpenAI's older keys, DeepSeek, Cerebras
    (r"xai-|gsk_|pplx-|hf_|r8_", r"[A-Za-z0-9]{30,}"),  # xAI, Groq, Perplexity, Hugging Face, Replicate
    (r"nvapi-|tvly-|pcsk_|tgp_v1_|jina_", r"[\w-]{30,}"),  # NVIDIA, Tavily, Pinecone, Together, Jina
    (r"lsv2_(?:pt|sk)_", r"\w{32,}"),  # LangSmith
    (r"AKIA|ASIA", r"[A-Z0-9]{16}\b"),  # AWS
    (r"ABSK|bedrock-api-key-", r"[A-Za-z0-9+/]{60,}=*"),  # Amazon Bedrock
    (r"AIza", r"[\w-]{35,}"),  # Google
    (r"ya29\.|GOCSPX-|1//0", r"[\w.-]{20,}[\w-]"),
    (r"gh[pousr]_", r"[A-Za-z0-9]{30,}"),  # GitHub
    (r"github_pat_", r"\w{22,}"),
    (r"gl(?:pat|rt|dt|ptt|cbt|oas|soat|agent|ft|imt)-", r"[\w-]{20,}(?:\.\w+)*"),  # GitLab
    (r"ATATT|ATCTT|ATBB", r"[\w=-]{28,}"),  # Atlassian, Bitbucket
    (r"x(?:ox[abcdeprs]|app)-", r"[A-Za-z0-9-]{10,}"),  # Slack
    (r"[sr]k_(?:live|test|prod)_|whsec_", r"[A-Za-z0-9]{16,}"),  # Stripe, Clerk
    (r"shp(?:at|ca|pa|ss)_|sq0(?:atp|csp)-", r"[\w-]{22,}"),  # Shopify, Square
    (r"npm_|rubygems_", r"[A-Za-z0-9]{36,}"),  # package registries
    (r"pypi-AgE|dckr_[po]at_", r"[\w-]{20,}"),
    (r"SG\.", r"[\w-]{16,}\.[\w-]{16,}"),  # SendGrid
    (r"xkeysib-|PMAK-", r"[A-Za-z0-9-]{40,}"),  # Brevo, Postman
    (r"do[opr]_v1_|sbp_|pul-|bkua_|sq[apu]_|sntryu_", r"[a-f0-9]{40,}"),  # DigitalOcean, Supabase, Pulumi, CI, Sentry
    (r"dapi", r"[a-f0-9]{32}(?:-\d)?\b"),  # Databricks
    (r"hv[sbr]\.|dp\.(?:pt|st|sa|ct)\.", r"[\w.-]{23,}[\w-]"),  # Vault, Doppler
    (r"sb_secret_|pscale_(?:tkn|pw|oauth)_|tskey-|HRKU-", r"[\w-]{24,}"),  # Supabase, PlanetScale, Tailscale, Heroku
    (r"nfp_|CCIPAT_|glsa_|lin_api_|ntn_|figd_|phx_", r"[\w-]{32,}"),  # Netlify, CircleCI, Grafana, Linear, Notion, ...
    (r"NRAK-|AGE-SECRET-KEY-1", r"[A-Z0-9]{27,}"),  # New Relic, age
    (r"(?:glc|sntrys|ops)_eyJ", r"[\w+/=-]{30,}"),  # Grafana Cloud, Sentry, 1Password
    (r"eyJ", r"[\w-]{8,2048}+\.eyJ[\w-]{2,}\.[\w-]*"),  # JWT
)
# A token starts a word. In JSON that can be right after an escape which ends in a letter, or after a colour code.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[bfnrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*m)"
_PREFIX = "|".join(prefix for prefix, _ in _TOKENS)
_TOKEN = "|".join(f"(?:{prefix})({rest})" for prefix, rest in _TOKENS)

_SLASH = r"\\*/"
_IN_COMMAND = r"""(?: +(?:[^\x00-\x20|;&"\\]|\\*"(?![,}]))++| +\\+n?){0,24}?"""
_QUOTE = r"""\\*["']"""
_ARGUMENT = f"(?:{_QUOTE})?"
_SETTER = r"(?:set_?|with_?|\.)[Pp]assword\("
_PASSWORD = r"""([^\x00-\x20"'`\\]{3,200})"""
_PGPASS = r":(?:\*|\d\d\d\d\d?):(?:\*|[A-Za-z_][\w-]*):(?:\*|[A-Za-z_][\w.@-]*):"
# Secrets that are recognised by their context: the RE2 trigger, and the full pattern, whose only group is the secret.
_PLACES = (
    (
        rf""":{_SLASH}{_SLASH}[^\x00-\x20"'\\/:]*:[^\x00-\x20"\\/]+@""",
        rf""":{_SLASH}{_SLASH}[^\x00-\x20"'\\/:]*:(?!\d+[?#,]|\])([^\x00-\x20"\\/]+)@(?!sha\d+:)""",
    ),
    (  # A password with a slash that nobody escaped. After a port, the slash begins a path.
        r"""://[\w.-]*:[^\x00-\x20"\\/@]+/[^\x00-\x20"\\@]*@""",
        r"""://[\w.-]*:(?![\d.]+[/?#,@]|[${<\]])([^\x00-\x20"\\@]{6,200})@(?!sha\d+:)[\w-]""",
    ),
    (r"://[A-Za-z0-9]+@", r"://([A-Za-z0-9]{32,})@"),
    (r""":[^\x00-\x20"\\:]+@tcp\(""", r""":([^\x00-\x20"\\:]+)@tcp\("""),  # MySQL in Go
    (r"hooks\.slack\.com/", r"hooks\.slack\.com/(?:services|workflows|triggers)/([A-Za-z0-9/]{20,})"),
    (r"/api/webhooks/\d", r"/api/webhooks/\d{17,20}/([\w-]{60,})"),  # Discord
    (r"\d:AA[\w-]", r"(?<=\d{7})\d:(AA[\w-]{32,})"),  # Telegram
    (r"curl ", rf"""curl{_IN_COMMAND} +(?:-u ?|--user[ =]){_ARGUMENT}[^\x00-\x20:"]*:{_PASSWORD}"""),
    (r"curl ", rf"curl{_IN_COMMAND} +-b {_ARGUMENT}[\w.-]+=([\w+/=.%-]{{12,}})"),
    (r"sqlcmd ", rf"sqlcmd{_IN_COMMAND} +-P ?{_ARGUMENT}{_PASSWORD}"),
    (r"ldap[a-z]+ -", rf"ldap[a-z]+{_IN_COMMAND} +-w {_ARGUMENT}{_PASSWORD}"),
    (r"gh secret set ", rf"gh secret set{_IN_COMMAND} +(?:-b|--body)[ =]{_ARGUMENT}{_PASSWORD}"),
    (r"-pass(?:in|out|word)? pass:", rf"-pass(?:in|out|word)? pass:{_PASSWORD}"),  # OpenSSL
    (rf"{_SETTER}{_QUOTE}", rf"{_SETTER}{_QUOTE}{_PASSWORD}{_QUOTE}\)"),
    (rf"ConvertTo-SecureString {_QUOTE}", rf"ConvertTo-SecureString {_QUOTE}{_PASSWORD}{_QUOTE}"),
    (rf"[Aa]uth=?\({_QUOTE}", rf"[Aa]uth=?\({_QUOTE}[\w@.-]+{_QUOTE}, ?{_QUOTE}{_PASSWORD}{_QUOTE}\)"),
    (r"(?:mysql[a-z]*|mariadb) -", rf"(?:mysql[a-z]*|mariadb){_IN_COMMAND} +-p{_ARGUMENT}{_PASSWORD}"),
    (
        r"(?:sshpass|docker login|mongosh) ",
        rf"(?:sshpass|docker login|mongosh){_IN_COMMAND} +-p ?{_ARGUMENT}{_PASSWORD}",
    ),
    (  # A line of .pgpass: host, port, database, user and password. An IPv6 address does not match.
        rf"[\w*]{_PGPASS}",
        rf"""[\w*](?!:\d+(?::[\da-f]{{1,4}}){{2}}:){_PGPASS}((?:[^\x00-\x20"'\\]|\\++:){{3,200}}+)(?=[\r\n"']|\\++[rn"]|$)""",
    ),
    (r"ssm put-parameter ", rf"ssm put-parameter{_IN_COMMAND} +--value[ =]{_ARGUMENT}{_PASSWORD}"),
    (r"keyvault secret set ", rf"keyvault secret set{_IN_COMMAND} +--value[ =]{_ARGUMENT}{_PASSWORD}"),
    (r"redis-cli ", rf"redis-cli{_IN_COMMAND} +-a {_ARGUMENT}{_PASSWORD}"),
    (
        r"(?:IDENTIFIED BY|identified by|PASSWORD|with password) '",
        rf"(?i:identified by|(?:with )?password) '{_PASSWORD}'",
    ),
)
# How a private key, Docker's credentials, a database's URL and the commonest tokens begin in base64.
_ENCODED = (
    "LS0tLS1CRUdJTi|eyJhdXRocyI6|cG9zdGdyZX|bXlzcWw6|bW9uZ29kY|cmVkaX[MN]|YW1xc[DH]|c2st|c2tfbGl2ZV|Z2hwX|QUtJQ|eG94"
)
_ESCAPED_NAME = rf"{secret_names.ENDINGS}{escapes.PUNCTUATION}"
_BEARER = r"Bearer [\w.~+/=-]*[0-9]"
_PRIVATE_KEY = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"


def _latin1() -> re2.Options:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 << 20
    return options


_SIGNS = (
    rf"{_WORD_START}(?:{_PREFIX})[\w-]",
    _PRIVATE_KEY,
    _BEARER,
    *(sign for sign, _ in _PLACES),
    *secret_names.TRIGGERS,
    *secret_stores.TRIGGERS,
    rf"(?:^|[^A-Za-z0-9+/]|\\n)(?:{_ENCODED})",
    _ESCAPED_NAME,
    escapes.COLOUR,
)
_SIGN = re2.compile("|".join(_SIGNS).encode(), _latin1())
_AT_TOKEN = re.compile(rf"{_WORD_START}({_TOKEN})".encode())
_AT_PLACE = re.compile("|".join(whole for _, whole in _PLACES).encode())
_AT_BEARER = re.compile(rb"Bearer ([\w.~+/=-]+[\w=])")
_AT_PRIVATE_KEY = re.compile(_PRIVATE_KEY.encode())
_AT_ENCODED = re.compile(rf"(?:\\n|[^A-Za-z0-9+/])?((?:{_ENCODED})[A-Za-z0-9+/]{{8,}}+=*)".encode())
_AT_COLOUR = re.compile(escapes.COLOUR.encode())
_AT_ESCAPED_NAME = re.compile(_ESCAPED_NAME.encode())
_BEFORE_NAME_BYTES, _AFTER_NAME_BYTES = 80, 512
_LONGEST_TOKEN = 16 << 10
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/=]{40,}")
_KEY_HEADERS_BYTES = 256  # The most bytes between a key's first line and its body, or its body and its end.
_KEY_INDENT_BYTES = 64  # The most between two lines of its body: line numbers, quotes and indentation.


def find_secrets(data: bytes) -> Iterator[Span]:
    return _find(data, is_decoded=False, may_have_colours=True)


def _find_decoded(data: bytes) -> Iterator[Span]:
    return _find(data, is_decoded=True, may_have_colours=False)


def _find(data: bytes, *, is_decoded: bool, may_have_colours: bool) -> Iterator[Span]:
    position = 0
    while sign := _SIGN.search(data, position):
        start, end = sign.span()
        if may_have_colours and _AT_COLOUR.match(data, start):
            origin = data.rfind(b"\n", 0, start) + 1
            find = functools.partial(_find, is_decoded=False, may_have_colours=False)
            yield from ((origin + low, origin + high) for low, high in escapes.without_colours(data[origin:], find))
            return
        yield from secret_stores.secrets_at(data, start)
        if not is_decoded:
            yield from _in_encoded(data, start)
        # One sign may overlap the next, as in KEY=ghp_..., unless it is so long that this would take quadratic time.
        position = max(start + 1, end - _KEY_INDENT_BYTES)
        for span in _by_shape(data, start) or secret_names.values_after(data, start, end):
            position = max(position, span[1] - 1)
            if span[0] < span[1]:
                yield span


def _in_encoded(data: bytes, start: int) -> list[Span]:
    if _AT_ESCAPED_NAME.match(data, start):
        origin = max(start - _BEFORE_NAME_BYTES, 0, data.rfind(b"\n", max(start - _BEFORE_NAME_BYTES, 0), start))
        nearby = _nearby(data, origin, _BEFORE_NAME_BYTES + _AFTER_NAME_BYTES)
        return [(origin + low, origin + high) for low, high in escapes.with_punctuation(nearby, _find_decoded)]
    if encoded := _AT_ENCODED.match(data, start, start + _LONGEST_TOKEN):
        digits = encoded[1].rstrip(b"=")
        if len(digits) % 4 == 1:  # A lone last digit is no whole byte, and the decoder refuses it.
            digits = digits[:-1]
        decoded = base64.b64decode(digits + b"==")
        return [encoded.span(1)] if any(_find_decoded(decoded)) else []
    return []


def _by_shape(data: bytes, start: int) -> list[Span]:
    limit = start + _LONGEST_TOKEN
    if token := _AT_TOKEN.match(data, start, limit):
        rest = next(filter(None, token.groups()[1:]))
        is_slug = is_wordy(rest) and len(re.findall(rb"[-_.]", rest)) > 1
        return [] if is_slug or is_filler(rest) else [token.span(1)]
    if place := _AT_PLACE.match(data, start, limit):
        group = place.lastindex or 0
        return [] if is_placeholder(place[group]) else [place.span(group)]
    if bearer := _AT_BEARER.match(data, start, limit):
        return [bearer.span(1)] if looks_random(bearer[1], 16) else []
    if (header := _AT_PRIVATE_KEY.match(data, start)) and (body := _key_body(data, header.end())):
        return [body]
    return []


def _key_body(data: bytes, header_end: int) -> Span | None:
    """Follows a private key's base64 lines to return its body. That finds a truncated key, and skips a lone header."""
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
    """Returns the bytes that follow. It stops at the next JSON record, so that batch boundaries change no result."""
    return data[position : position + length].partition(b"\n{")[0]
