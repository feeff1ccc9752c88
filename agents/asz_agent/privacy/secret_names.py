"""Finds the values whose names say that they are secrets: in assignments, keys, headers, flags and URLs.

The text may be plain or JSON, escaped any number of times, so a quote is any run of backslashes and then a quote.
"""

import enum
import functools
import re
from collections.abc import Iterator

from asz_agent.privacy.fields import Span
from asz_agent.privacy.secret_values import (
    is_placeholder,
    is_scrambled,
    is_stand_in,
    is_wordy,
    looks_random,
    names_a_secret,
)


class Kind(enum.Enum):
    PASSWORD = enum.auto()  # A person may have chosen it, so it can be any word.
    KEY = enum.auto()  # A program made it.
    DOUBTFUL = enum.auto()  # The name has harmless uses too, so the value has to look random.
    AUTHORIZATION = enum.auto()
    COOKIE = enum.auto()
    HEADERS = enum.auto()  # A list such as `name=value,name=value`.
    STORED = enum.auto()  # A secret store says that it is one, whatever it looks like.


ENDINGS = (
    r"(?:(?i:pass(?:word|wd|phrase|code)|pwd|_pw|psk|secret|token|(?:[a-z_.-]|api |secret |access )key|credentials?"
    r"|auth|authorization|cookie|_pat|_salt|key[-_](?:base|data))|[Pp]ass|PASS|_HEADERS)"
)
_STAGE = r"(?:_[A-Z0-9]+|_(?:value|prod|dev|\d))"
# This leaves out the `--- PASS:` of Go's tests, which can outnumber all other matches.
_SOUGHT = ENDINGS.replace("|PASS", "|(?:^|[^ ]|[^-] )PASS")
_IN_VALUE = r"[\w+/=.!@#%^*-]"
# RE2 patterns for names that are worth a closer look. Each match costs microseconds, so they must be rare in prose.
TRIGGERS = (
    rf"""{_SOUGHT}{_STAGE}?(?:\\*["']|\*\*)?\]?[ \t]*(?::|\??=|>[^<])""",
    rf"""{_SOUGHT}(?:\\*["'], ?| +(?:is |\| +)?)(?:\\*["'])?{_IN_VALUE}*(?:{_IN_VALUE}{{2}}\d|\d{_IN_VALUE}{{2}})""",
    r"""(?:PASSWORD|SECRET|KEY|TOKEN)(?:\\*["'], ?| +(?:\|\| |\?\? )?)\\*["']""",
    rf"""[ "']--?[a-z-]*{ENDINGS}(?: |\\*["'],)""",
    rf"""{ENDINGS}\\*["']?,?(?:\s|\\+[nrt]|\d+\xe2\x86\x92)*\\*["']?[Vv]alue\\*["']?[ ]?[:=]""",
    r"""["']key[12]\\*["']:""",
    r"(?:[?&;]|u0026|X-Amz-|X-Goog-)(?:key|sig|[Ss]ignature)=",
)

_NAME_BYTES = 80
_VALUE_BYTES = 8192
_LONG_VALUE_BYTES = 1024
_ENDING = re.compile(
    rf"{ENDINGS}{_STAGE}?(?![A-Za-z0-9_]|-(?:key|token|secret)\b)|(?<![A-Za-z]{{2}})(?:key|sig|[Ss]ignature)(?==)"
    r"|(?<=u0026)(?:key|sig|signature)(?==)|(?<![A-Za-z])key[12]\b".encode()
)
_NAME_BEFORE = re.compile(rb"[\w.-]*+(?:/cte)?")  # It is matched backwards, so "/cte" is the file etc/passwd.
_ESCAPE_END = re.compile(rb"[nrt]|u00[0-9a-fA-F]{2}")
_WORDS_OF_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# The kinds of name, matched against its words in lower case with spaces between them. The first match decides.
_NAMES = (
    (None, r"^oldpwd$|^etc passwd$|(?:^| )(?:is|has|use|show|require) \w+$|(?:first|second|render|num) pass$"),
    (None, r"(?:page|next|prev|continuation|sync|progress|cancel\w*|resume|idempotency|lock|max|per|first) ?token$"),
    (None, r"(?:^| )(?:[be]os|pad|unk) token$|(?:public|pub|publishable|foreign|partition|sort|cache) ?key$"),
    (None, r"(?:^| )(?:idempotency|row|object|session|dedup\w*|routing|storage|host|map|project|issue|query) key$"),
    (None, r"(?:^| )(?:lookup|group|unique|item|run|call|tool|child|lineage) key$"),
    (Kind.AUTHORIZATION, r"authorization$"),
    (Kind.COOKIE, r"cookie$"),
    (Kind.HEADERS, r"(?:otlp|otel|client|custom|extra)(?: \w+)? headers$"),
    (Kind.PASSWORD, r"pass ?(?:word|wd|phrase|code)$|\w (?:pass|pw|pwd)$|^pwd$|(?:^| )psk$|secret$"),
    (Kind.PASSWORD, r"^(?:require|ssh|store|key|db|pg|smtp|admin|root|user)pass$"),
    (Kind.KEY, r"(?:api|access|secret|private|account|auth|signing|encryption|master|license|subscription) ?key$"),
    (Kind.KEY, r"(?:admin|role|shared) key$|(?:secret|private) key base$|key data$"),
    (Kind.KEY, r"(?:api|access|refresh|auth|bearer|bot|private|security|session) ?token$"),
    (Kind.DOUBTFUL, r"token$|credentials?$|(?:^| )(?:key|auth|pass|pat|salt|sig|signature)$"),
)
# What may follow without changing what a name means, as in DB_PASSWORD_PROD.
_NAME_SUFFIX = re.compile(
    r" (?:value|prod|production|dev|staging|stage|test|local|live|ci|qa|old|new|r[ow]|primary|secondary|b|hex|raw|v)$"
)

_QUOTE = rb"""\\*+["']"""
_BLANK = rb"(?:\s|\\++[nrt]|\d++\xe2\x86\x92)"
_SEPARATOR = re.compile(
    rb"""(?P<closed>%(quote)b\]?|\*\*)?(?:
      (?P<pair>,?%(blank)b{0,80}+(?:%(quote)b)?[Vv]alue(?:%(quote)b)?\ ?[:=]\ *+
          (?:\{\ *+%(quote)bstring_?[Vv]alue%(quote)b:\ *+)?)
    | (?::\ ?&?[A-Za-z][\w\[\]|\ ]{1,24}(?<=\ )(?==\ ))?(?P<before>[\ \t]*+)
          (?P<sign>=>|[:?]?=(?![=~])|:-|:(?!:)|(?:\|\||\?\?)(?=\ %(quote)b))
          (?:\*\*(?=\ )|\ [>|]-?(?=[\r\n]|\\++[rn])%(blank)b{1,80}+)?(?P<after>(?:[\ \t]|\\++t)*+)
    | (?P<tag>>)
    | (?P<comma>,\ ?)(?=%(quote)b)
    | \ ++(?:is\ |\|\ ++)?
    )"""
    % {b"quote": _QUOTE, b"blank": _BLANK},
    re.VERBOSE,
)
_OPENING = re.compile(rb"""(?:\[ ?|[br])?(\\*+["']|`)""")
# Up to white space, a quote, or an escape that stands for one of them.
_BARE = re.compile(rb"""(?:[^\x00-\x20"'`\\]|\\++(?![nrt"'\s]|u00[01]|u002[27]))++""")
_QUOTED = re.compile(rb"""(?:[^\x00-\x1f"'`\\]|\\++(?![nrt"'\s]|u00[01]))*+""")
_NEXT_FIELD = re.compile(rb"(?:[;&,]|\\+u0026)(?:[\w.%-]+ ?[\w]*=|$)|</|[;,)\]}]*+$")
_LINE_END = re.compile(rb"""[ \t]*+(?:[\r\n#]|\\++[rn]|\\*+["']|$)""")
_CODE = re.compile(
    rb"[!&*(\[{]*+(?:[A-Za-z_$][\w$]*+(?:[?!]?\.|->|::))*+[A-Za-z_$][\w$]*+!?[(\[<]|[(\[{|>?]|--?[a-z-]++(?:=|$)"
)
_MEMBER = re.compile(rb"[!&*]*+[A-Za-z_$][\w$]*+(?:(?:[?!]?\.|->|::)[A-Za-z_$][\w$]*+)++!?")
_LISTED = re.compile(rb"!?(?:[a-z_]++|[A-Z][a-z]*+|[a-z]++[A-Z][A-Za-z]*+|\d)[,;)\]}]")
_NAMES_A_KEY = re.compile(rb"[A-Za-z_][\w.]*(?:Key|Token)(?:[A-Z][a-z]++)*+|\w++\.\w*Password")
_OPENERS = {b")": b"(", b"]": b"[", b"}": b"{"}
_VERSION = re.compile(
    rb"[~^<>=]{0,2}v?\d{1,3}\.\d{1,3}\.(?:\d{1,3}|x)(?:-[a-z]+[.\d]*)?|[~^]\d[\d.]*|latest|workspace:.*"
)
_NUMBERED = re.compile(rb"(?i:\w*(?:pass(?:word|wd)?|pwd?|secret|token|key)_?\d)")
_ESCAPED = re.compile(rb"\\++u[0-9a-fA-F]{4}|\W")
_NEXT_ARGUMENT = re.compile(rb"\)|,(?![\w.]++=)")
_SCHEME = re.compile(rb"(?:(?i:(bearer|basic|token|bot|api-?key|key|ntlm|negotiate|ssws))|[A-Za-z]{3,12})(?: ++|%20)")
_COOKIE = re.compile(rb"""([\w.-]++)=((?:[^\x00-\x20"';\\]|\\++/)*+)(?:; ?|(?![\w=]))""")
_HEADER = re.compile(rb"([\w.-]++)(?:=|: ?)([^,]++)")
_WHOLE_VALUES = (Kind.AUTHORIZATION, Kind.COOKIE, Kind.HEADERS)  # They may hold spaces, and more than the secret.
_COOKIE_ATTRIBUTES = (b"domain", b"path", b"expires", b"samesite", b"max-age")


def kind_of(name: str) -> Kind | None:
    return _kind_of(name[-_NAME_BYTES:])


@functools.lru_cache(maxsize=4096)
def _kind_of(name: str) -> Kind | None:
    spelled = _NAME_SUFFIX.sub("", " ".join(_WORDS_OF_NAME.findall(name)).lower())
    kind = next((kind for kind, pattern in _NAMES if re.search(pattern, spelled)), None)
    # A variable such as GITHUB_TOKEN is no lexer's token.
    return Kind.KEY if kind is Kind.DOUBTFUL and name.isupper() and spelled.endswith("token") else kind


def values_after(data: bytes, start: int, end: int) -> Iterator[Span]:
    """Yields the secret, if any, that follows a name which ends between `start` and `end`.

    After a long value it yields an empty span near its end, so that the value is not read again for each name in it.
    """
    if not (ending := _ENDING.search(data, start, end + 1)):
        return
    name = _name_before(data, ending.end())
    if not (kind := kind_of(name.decode())) or not (separator := _SEPARATOR.match(data, ending.end())):
        return
    if opening := _OPENING.match(data, separator.end()):
        span = _quoted(data, opening.end(), opening[1], kind)
    else:
        span = _bare(data, separator.end(), kind)
    if not span:
        return
    value, is_flag = data[slice(*span)], name.startswith(b"-")
    if name.lower() == b"pass" and (opening or separator[0] == b"=") and re.match(rb"[A-Za-z]+\d", value):
        kind = Kind.PASSWORD
    if kind in _WHOLE_VALUES and (separator["sign"] or separator["pair"] or opening):
        yield from ((span[0] + low, span[0] + high) for low, high in spans_in(value, kind))
    elif separator["tag"] or separator["sign"] or separator["pair"] or is_flag:
        if separator["tag"]:
            is_literal = data.startswith(b"</", span[1])
        else:
            is_literal = bool(opening) or not _is_code(data, span, name, separator)
        if is_literal and _is_secret(value, kind):
            yield span
    elif _is_secret(value, kind) and kind is not Kind.DOUBTFUL:
        # Only a space or a comma joins the two, as it does the words of a sentence or the items of a list.
        is_listed = separator["comma"] and b"(" not in data[max(ending.end() - len(name) - 5, 0) : ending.end()]
        is_defined = opening and name.isupper() and not is_listed
        is_chosen = kind is Kind.PASSWORD and re.fullmatch(rb"[A-Za-z]\w{2}[A-Za-z]+_?\d{2,}\W?", value)
        if is_defined or is_chosen or looks_random(value, 8 if kind is Kind.PASSWORD else 16):
            yield span
    if len(value) > _LONG_VALUE_BYTES:
        yield span[1] - _NAME_BYTES, span[1] - _NAME_BYTES


def spans_in(value: bytes, kind: Kind) -> Iterator[Span]:
    """Yields the secrets in a value that is known to be complete, and not to be code."""
    if kind is Kind.COOKIE:
        position = 0
        while cookie := _COOKIE.match(value, position):
            position = cookie.end()
            if cookie[1].lower() not in _COOKIE_ATTRIBUTES and _is_secret(cookie[2], Kind.KEY):
                yield cookie.span(2)
        if not position and looks_random(value, 16):
            yield 0, len(value)
    elif kind is Kind.HEADERS:
        for header in _HEADER.finditer(value):
            # Vendors give the header for their key any name, such as x-honeycomb-team.
            own = Kind.AUTHORIZATION if kind_of(header[1].decode()) in (None, Kind.AUTHORIZATION) else Kind.KEY
            start, text = header.start(2), header[2] if own is Kind.AUTHORIZATION else header[2].split(b" ")[0]
            yield from ((start + low, start + high) for low, high in spans_in(text, own))
    elif kind is Kind.AUTHORIZATION:
        start = scheme.end() if (scheme := _SCHEME.match(value)) else 0
        credentials = value[start:].split(b" ")[0].rstrip(b".,;)]}")
        is_known_scheme = scheme and scheme[1]
        if _is_secret(credentials, Kind.KEY if is_known_scheme else Kind.DOUBTFUL) and not _CODE.match(credentials):
            yield start, start + len(credentials)
    elif _is_secret(value, kind):
        yield 0, len(value)


def _name_before(data: bytes, end: int) -> bytes:
    before = data[max(end - _NAME_BYTES, 0) : end][::-1]
    length = len(_NAME_BEFORE.match(before)[0])  # type: ignore[index]
    name = before[:length][::-1]
    if before[length : length + 1] == b"\\" and (escape := _ESCAPE_END.match(name)):
        return name[escape.end() :]
    return name


def _quoted(data: bytes, start: int, quote: bytes, kind: Kind) -> Span | None:
    """Returns a quoted value's span, if the same quote closes it.

    The quote may have ended a string, as in input("Password: ").
    """
    end, limit = start, start + _VALUE_BYTES
    while (rest := _QUOTED.match(data, end, limit)) and (found := _OPENING.match(data, rest.end())):
        other, end = found[1], found.end()
        # Each level of escaping doubles a quote's length, and a backslash before it adds twice that.
        times, left = divmod(len(other), len(quote))
        if other[-1] == quote[-1] and not left and times % 2:
            value_end = end - len(quote)
            is_between_strings = data[start : start + 1] in b",:;)]} " and not is_scrambled(data[start:value_end])
            return None if is_between_strings else (start, value_end)
        if kind is not Kind.PASSWORD or (other.endswith(b'"') and (left or not quote.endswith(b'"'))):
            break
    return None


def _bare(data: bytes, start: int, kind: Kind) -> Span | None:
    """Returns the span of a value that has no quotes."""
    if kind in _WHOLE_VALUES:
        found = _QUOTED.match(data, start, start + _VALUE_BYTES)
        return found.span() if found else None
    if not (found := _BARE.match(data, start, start + _VALUE_BYTES)):
        return None
    following = _NEXT_FIELD.search(data, start, found.end())
    end = following.start() if following else found.end()
    # A closing bracket belongs to the password if it was also opened in it.
    while (opener := _OPENERS.get(data[end : end + 1])) and kind is Kind.PASSWORD:
        if data.count(opener, start, end) <= data.count(data[end : end + 1], start, end):
            break
        end += 1
    return start, end


def _is_secret(value: bytes, kind: Kind) -> bool:
    if kind is Kind.STORED:
        return len(value) >= 4 and value != b"null" and not is_stand_in(value)
    if _VERSION.fullmatch(value):  # This is the version of a package such as generate-password.
        return False
    if kind is Kind.PASSWORD:
        if b" " in value:  # A passphrase, unless it reads as a message.
            words = value.split()
            is_message = not value.isascii() or value.istitle() or words[0].istitle() or names_a_secret(value)
            return len(words) < 9 and not is_message and not any(map(is_placeholder, (value, *words)))
        return len(value) >= 4 and not is_placeholder(value) and bool(_ESCAPED.sub(b"", value))
    if kind is Kind.KEY:
        is_name = is_wordy(value) and names_a_secret(value)
        is_count = value.isdigit() and len(value) < 12
        return len(value) >= 8 and b" " not in value and not (is_name or is_count or is_placeholder(value))
    return looks_random(value)


def _is_code(data: bytes, span: Span, name: bytes, separator: re.Match[bytes]) -> bool:
    """Says whether a value without quotes is an expression, a type or the next word of a sentence."""
    value, sign = data[slice(*span)], separator["sign"]
    is_spaced = separator["before"] or separator["after"]
    ends_line = bool(_LINE_END.match(data, span[1]))
    if is_scrambled(value) and (ends_line or not is_spaced):
        return False
    if _CODE.match(value) or (_MEMBER.fullmatch(value) and is_wordy(value.strip(b"!&*").replace(b"?", b""))):
        return True
    if _LISTED.match(value) and not name.isupper():
        return True
    if _NAMES_A_KEY.fullmatch(value) and is_spaced:
        return True
    if not is_wordy(value.strip(b"!&*")):
        return False
    if sign == b"=" and separator["before"] and (name.startswith((b"self.", b"this.")) or _NUMBERED.fullmatch(value)):
        return True
    is_argument = bool(_NEXT_ARGUMENT.match(data, span[1]))
    is_tight = sign in (b"=", b":-") and not is_spaced
    if is_tight and not is_argument and (name.isupper() or not names_a_secret(value)):
        return False
    if names_a_secret(value) or is_argument or (sign == b":" and separator[0] == sign):
        return True
    if re.search(rb"\d", value):
        return data.startswith(b";", span[1])
    # A lone word is a value in YAML and after a flag, and a variable in an assignment.
    is_plain = (value.islower() or name.isupper()) and b"_" not in value
    is_value = ends_line if sign == b":" or separator["pair"] else not sign and name.startswith(b"--")
    return not (is_plain and is_value)
