"""Distinguishes a value that could be a secret from code, placeholders and prose."""

import re

# A word of a name or a sentence, in any of the usual cases, with a number such as a version at its end.
_WORD = rb"(?:[A-Z]?[a-z]{1,20}+|[A-Z]{1,20}(?![a-z]))"
_PART = rb"(?:(?:[a-z]{1,20}+|[A-Z][a-z]{1,20}+|[A-Z]{2,20}(?![a-z]))++[A-Z]?+\d{0,4}+|[A-Z]\d{0,2}+|\d{1,4}+[a-z]?+)"
_WORDS = re.compile(rb"[-_./~@:$#]*+%b(?:[-_./:]++%b)*+[-_./?]*+" % (_PART, _PART))
_WORD_IN = re.compile(_WORD)
_TEMPLATE = re.compile(
    rb"""\$[{(]|[$%@]\w*+[}%]|%\(\w+\)|%[sdvrq]$|\#?\{(?:\{|[\w.\[\]()' ]*+(?:[}!:]|$))
    |<(?:[\w ./|-]++>|%|\?|[A-Za-z_-]++$)
    |\[[A-Za-z _-]++\]$|\(\(|\\+u003[cC]|&lt;|(?:op|vault|secret|ssm|file|https?)://|(?:env|vault|file|ref|arn):
    |ENC[\[(]|!(?:vault|secret|Ref|Sub|ENV)\b|os\.environ""",
    re.VERBOSE,
)
_VARIABLE = re.compile(rb"\$\{|^\{\{|^\$\(")
_BRACKETED = re.compile(rb"(?=.*[;()\[\]{}])[!#-&(-\[\]-_a-~]{8,64}")
_MINIFIED = re.compile(rb"=>|,\w+[:.]|[(\[{]$")
_NO_EXPRESSION = re.compile(rb"[)\];][A-Za-z0-9]|[A-Za-z0-9][@#][A-Za-z0-9(\[{]|^[^(\[{]*[)\]}][^,;)\]}.]")
_MIXED = re.compile(rb"[A-Za-z]\d+[a-z]{2}|\d[A-Za-z]+\d|^\d+[A-Za-z]{2}")
_KNOWN_NAMES = re.compile(rb"(?i:(?:base|b|sha|md|utf|u?int|float|pbkdf|argon|oauth|uuid|k|i|e)\d+|0x[\da-f]+)")
_ELIDED = re.compile(rb"\*\*\*|\.\.\.|\xe2\x80[\xa6\xa2]|\\u202[62]|^[\W_]*+$")
_FILLER = re.compile(rb"(?:[A-Za-z]{1,10}\d{0,2}[-_]){0,3}(?:[xX]{3}[-_xX]*+|0{6,}+)")
_KEY_CHARACTERS = re.compile(rb"(?:[\w+/=.~%:|!@#$^&*-]|\\++/|\\++u00[23]\w)++")
_HINTS = frozenset(
    b"your here example placeholder changeme change replace insert redacted masked hidden todo dummy".split()
)
_ROLES = frozenset(b"password passwd pass pwd pw secret token key apikey credential credentials auth".split())
_VAGUE = _ROLES | frozenset(
    b"""my the a some new old test fake mock sample api access client private db user value name id
    true false null none nil undefined yes no on off auto default required optional unset empty not set disabled
    string str text bytes int number bool boolean any unknown object varchar include omit same origin
    basic bearer oauth jwt write read inherit await this self
    passphrase options option requires flag argument parameter with from when will that instead""".split()
)


def is_wordy(value: bytes) -> bool:
    """Says whether a value reads as words: a name, a path or a slug."""
    if not _WORDS.fullmatch(value):
        return False
    words = _WORD_IN.findall(value)
    # Random letters of both cases also fall into runs, but into short ones.
    return sum(map(len, words)) >= 3 * len(words) or (len(value) < 12 and len(words) < 4)


def is_filler(value: bytes) -> bool:
    return bool(_FILLER.fullmatch(value))


def is_scrambled(value: bytes) -> bool:
    """Says whether a value's brackets and semicolons are those of a password, and not of code.

    Between its punctuation, code has names and numbers. A password has letters and digits in any mix, or digits next
    to a bracket where no expression has them.
    """
    if not _BRACKETED.fullmatch(value) or _MINIFIED.search(value) or not re.search(rb"[A-Za-z]", value):
        return False
    if _NO_EXPRESSION.search(value):
        return bool(re.search(rb"\d", value))
    return any(map(_MIXED.search, re.findall(rb"[A-Za-z0-9]+", _KNOWN_NAMES.sub(b"", value))))


def is_stand_in(value: bytes) -> bool:
    """Like `is_placeholder`, for a value that may well be JSON, a URL or a plain word."""
    return bool(_VARIABLE.match(value)) or (is_placeholder(value) and not value.startswith((b"{", b"[", b"http")))


def is_placeholder(value: bytes) -> bool:
    """Says whether a value only stands for a secret: a variable, a template, a hint, or a mask."""
    is_template = _TEMPLATE.match(value) and not is_scrambled(value)
    if is_template or _VARIABLE.search(value) or _ELIDED.search(value) or is_filler(value):
        return True
    if not is_wordy(value):
        return False
    if value.startswith((b"$", b"/", b"./", b"../", b"~/")) or (value.isupper() and b"_" in value):
        return True
    words = {word.lower() for word in _WORD_IN.findall(value)}
    is_run_together = value.lower().startswith(b"your")
    return is_run_together or bool(words & _HINTS) or (words <= _VAGUE and not re.search(rb"\d", value))


def names_a_secret(value: bytes) -> bool:
    """Says whether a value is itself a name such as `userPassword`, or a sentence about one."""
    return not re.search(rb"\d", value) and any(word.lower() in _ROLES for word in _WORD_IN.findall(value))


def looks_random(value: bytes, min_length: int = 12) -> bool:
    """Says whether a value is long, has digits or mixed case, and has no words.

    That decides where the name leaves doubt.
    """
    is_varied = bool(re.search(rb"\d", value)) or not (value.islower() or value.isupper())
    if len(value) < min_length or not is_varied or not _KEY_CHARACTERS.fullmatch(value):
        return False
    return bool(re.search(rb"[A-Za-z]", value)) and not is_wordy(value) and not is_placeholder(value)
