"""Finds secrets in what secret stores print, where a neighbouring key says that a value is one.

The text may be JSON or YAML, and may be escaped any number of times.
"""

import re
from collections.abc import Iterator

from asz_agent.privacy.fields import Span
from asz_agent.privacy.secret_names import ENDINGS, Kind, kind_of, spans_in

_Q = r"""\\*["']"""
_LINE_BREAK = r"(?:\r?\n|(?:\\+r)?\\+n)"
_NAMED = rf"(?:[Nn]ame|Key)(?:{_Q})?: ?(?:{_Q})?[\w/.-]*(?:{ENDINGS}|key)\d?(?:{_Q}|\r?\n|\\+[rn])"
_NAMES_AN_OBJECT = rf"{ENDINGS}{_Q}: ?\{{"
# AWS Parameter Store, Terraform and Azure Key Vault.
_FLAGGED = rf"[Tt]ype(?:{_Q})?: ?(?:{_Q})?SecureString|sensitive{_Q}: ?true|\.vault\.azure\.net/secrets/"
_KUBERNETES = rf"kind(?:{_Q})?: ?(?:{_Q})?Secret\b"
_WHOLE = rf"Secret(?:String|Binary)(?:{_Q})?:|--secret-string[ =]"
TRIGGERS = (_NAMED, _NAMES_AN_OBJECT, _FLAGGED, _KUBERNETES, _WHOLE)

_OBJECT_BYTES = 1024
_VALUE_BYTES = 64 << 10
_KUBERNETES_BYTES = 64 << 10


def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


_AT = _compiled(
    rf"(?P<named>{_NAMED})|(?P<object>{_NAMES_AN_OBJECT})|(?P<flagged>{_FLAGGED})|(?P<kubernetes>{_KUBERNETES})|{_WHOLE}"
)
_NAME = _compiled(rf"[\w/.-]+(?=(?:{_Q}: ?\{{|{_Q}|\r?\n|\\+[rn])\Z)")
_BLANK = r"(?:\s|\\++[nrt]|\d++\xe2\x86\x92|\d++(?=\t|\\++t))"  # With the line numbers that tools print.
_IN_OBJECT = _compiled(
    rf"""[{{}}]|(?P<value>(?:["' ]|Parameter|\\n|\n)[Vv]alue(?:{_Q})?: *)"""
    rf"|(?P<end>{_LINE_BREAK} *(?:- |{_LINE_BREAK}))"
)
_QUOTE = _compiled(_Q.replace("*", "*+"))
_IN_CONTAINER = _compiled(r'[{}\[\]]|\\*+"')
_REST_OF_LINE = _compiled(r"""(?:[^\x00-\x1f"\\]|\\++(?![nrt"]))*+""")
_DATA = _compiled(rf"(?:(?<![A-Za-z])|(?<=\\n))(?P<name>data|stringData)(?:{_Q})?: ?\{{?")
_NEXT_OBJECT = _compiled(rf"kind(?:{_Q})?:|---|(?s:.{{24}})apiVersion|\n\{{")
_ENTRY = _compiled(rf",?{_BLANK}{{0,80}}+(?:{_Q})?(?P<key>[\w.-]++)(?:{_Q})?: *")
_BESIDE_DATA = _compiled(r"(?:kind|metadata|apiVersion|immutable|data|stringData):|type:(?:Opaque|\w+\.[a-z.]+/)")
_BASE64 = _compiled(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)?")


def secrets_at(data: bytes, start: int) -> list[Span]:
    """Returns the secrets that a match of TRIGGERS at `start` points to."""
    if not (sign := _AT.match(data, start, start + _OBJECT_BYTES)):
        return []
    kind = Kind.STORED
    if sign["kubernetes"]:
        values = list(_in_kubernetes_secret(data, start, sign.end()))
    elif sign.lastgroup is None:  # _WHOLE matched, so the value follows at once.
        value_start = sign.end() + 1 if data.startswith(b" ", sign.end()) else sign.end()
        values = list(_values_at(data, value_start))
    else:
        if not sign["flagged"]:
            name = _NAME.search(data[max(start - 80, 0) : sign.end()])
            if not (name and (named_kind := kind_of(name[0].decode()))):
                return []
            kind = named_kind
        position = _value_after(data, sign.end())
        if position is None and not sign["object"]:
            position = _value_before(data, start)
        values = list(_values_at(data, position)) if position else []
    return [(low + first, low + last) for low, high in values for first, last in spans_in(data[low:high], kind)]


def _value_after(data: bytes, position: int) -> int | None:
    """Returns where the value of the key `value` begins, if that key comes later in the same object."""
    depth = 0
    for token in _IN_OBJECT.finditer(data, position - 1, position + _OBJECT_BYTES):
        if token["value"] and not depth:
            return token.end()
        if token[0] == b"{" and token.start() >= position:
            depth += 1
        elif token[0] == b"}":
            depth -= 1
        if depth < 0 or token["end"] or data.startswith(b"\n{", token.start() - 1):
            break
    return None


def _value_before(data: bytes, position: int) -> int | None:
    """Like `_value_after`, for an earlier key. It needs braces to tell where the object began."""
    depth, found = 0, None
    for token in reversed(list(_IN_OBJECT.finditer(data, max(position - _OBJECT_BYTES, 0), position))):
        if token["value"] and not depth and b'"' in token[0]:
            found = token.end()
        elif token[0] == b"}":
            depth += 1
        elif token[0] == b"{":
            depth -= 1
        if depth < 0:
            return found
    return None


def _values_at(data: bytes, position: int) -> Iterator[Span]:
    """Yields the span of one value, or of all the strings in a list or an object."""
    if not data.startswith((b"{", b"["), position):
        yield _scalar_at(data, position)[0]
        return
    depth, limit = 0, position + _VALUE_BYTES
    while token := _IN_CONTAINER.search(data, position, limit):
        if token[0].endswith(b'"'):
            span, position = _scalar_at(data, token.start())
            if position == token.start():
                return
            if not data.startswith(b":", position):
                yield span
        else:
            depth += 1 if token[0] in b"{[" else -1
            if not depth:
                return
            position = token.end()


def _scalar_at(data: bytes, start: int) -> tuple[Span, int]:
    """Returns the span of a string or of the rest of the line, and where the text continues.

    An unclosed string is empty.
    """
    if not (opening := _QUOTE.match(data, start)):
        rest = _REST_OF_LINE.match(data, start, start + _VALUE_BYTES)
        end = rest.end() if rest else start
        return (start, start + len(data[start:end].partition(b" ")[0].rstrip(b",}"))), end
    quote, limit = opening[0], data.find(b"\n", start, start + _VALUE_BYTES)
    for other in _QUOTE.finditer(data, opening.end(), start + _VALUE_BYTES if limit < 0 else limit):
        # Each level of escaping doubles a quote's length, and a backslash before it adds twice that.
        times, left = divmod(len(other[0]), len(quote))
        if other[0][-1] == quote[-1] and not left and times % 2:
            return (opening.end(), other.end() - len(quote)), other.end()
        if other[0][-1] == quote[-1] and not times:
            break
    return (start, start), start


def _in_kubernetes_secret(data: bytes, start: int, end: int) -> Iterator[Span]:
    """Yields the values of a Kubernetes Secret. kubectl prints `data` before `kind`, and people write it after."""
    low = max(start - _KUBERNETES_BYTES, 0)
    low = max(low, *(data.rfind(it, low, start) for it in (b"apiVersion", b"kind:", b"---", b"\n{")))
    following = _NEXT_OBJECT.search(data, end, end + _OBJECT_BYTES * 4)
    for section in _DATA.finditer(data, low, following.end() if following else end + _OBJECT_BYTES * 4):
        position = section.end()
        while entry := _ENTRY.match(data, position):
            span, position = _scalar_at(data, entry.end())
            value = data[slice(*span)]
            if _BESIDE_DATA.match(b"%b:%b" % (entry["key"], value)):
                break
            if section["name"] != b"data" or _BASE64.fullmatch(value):
                yield span
