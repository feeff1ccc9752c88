"""Tells from a prompt's words whether it stands alone, and which part of the agent's last reply it accepts.

The word lists are mostly English, so whatever rests on them is shown as inferred.
"""

import re

MAX_REPLY_WORDS = 30
MAX_CHOICE_WORDS = 12
MAX_READ = 20_000

_WORD = re.compile(r"[^\W_]+(?:'\w+)?")
_ASSENT = re.compile(
    r"\W*(?:y|yes|yeah|yea|yep|yup|ok|okay|sure|agreed?|approved?|lgtm|sounds good|looks good|go ahead|go for it"
    r"|do it|do (?:both|all|that|this)|continue|proceed|ja|oui|s[ií]|sim|да|はい|好的?|是的?|可以|继续)\b",
    re.IGNORECASE,
)
# Words that name nothing. A prompt that has no others only points at what was said before.
_FILLER = re.compile(
    r"a|add|address|again|ahead|all|also|and|apply|both|but|can|carry|changes?|continue|cool|could|do|done|first|fix|for"
    r"|four|go|going|good|great|i|implement|it|keep|last|let|let's|lets|like|make|next|no|nope|now|of|on|one|options?"
    r"|perfect|plan|please|pls|recommendations?|rest|second|skip|so|sorry|start|suggestions?|thanks|that|the|them|then"
    r"|these|third|this|those|three|too|try|two|up|we|with|you|your|\d{1,2}|[b-e]"
)
_CHOICE = re.compile(r"(?<![\w#./-])(?:(\d{1,2})(?: ?(?:-|to) ?(\d{1,2}))?|([A-E]))(?![\w%/']|\.\w)")
_CHOOSES = re.compile(
    r"^\W*\d|\b(?:do|option|with|fix|tackle|implement|address|try|items?|issues?|suggestions?) #?$", re.I
)
_ITEM = re.compile(
    r"^[ #*>|-]{0,8}(?:(?:Option|Issue|Comment) )?#?(\d{1,2}|[A-E])(?:[.:)]| \|)\**\s+(.+)", re.MULTILINE
)
_CODE_OR_TABLE = re.compile(r"^ *```.*\n(?:(?! *```).*\n)*+ *```|^\|.*\n?", re.MULTILINE)
_LEAVES_OUT = re.compile(r"\b(?:skip|except|not|don't|ignore)\b", re.IGNORECASE)
_CORRECTION = re.compile(
    r"^\W*(?:(?:oh|ah|hmm+|um+|sorry|ok|but)\W+){0,2}"
    r"(?:no|nope|nah|wait|stop|actually|don't|do not|wrong|undo|revert)\b"
    r"|\b(?:that's|that is|this is|it's|is) (?:still )?(?:wrong|incorrect|not (?:right|correct|what))\b"
    r"|\b(?:i (?:said|told you|asked (?:you|for)|didn't ask)|you (?:forgot|missed|broke|shouldn't|should not))\b"
    r"|\b(?:revert|undo|roll back) (?:that|this|it|the|those|your)\b",
    re.IGNORECASE,
)
_NO_OBJECTION = re.compile(
    r"\W*no\W+(?:problem|worries|need|(?:i think )?(?:this|that|it)(?: is|'s) (?:fine|ok|good))\b", re.IGNORECASE
)


def stands_alone(prompt: str) -> bool:
    """Returns False for a prompt such as "yes", "do 1, 2 and 5" or "ok, fix that", which needs what came before it."""
    words = _WORD.findall(prompt[:400].lower().replace("\u2019", "'"))
    if len(prompt) > 400 or len(words) > MAX_REPLY_WORDS:
        return True
    if _ASSENT.match(prompt) or all(map(_FILLER.fullmatch, words)):
        return False
    chosen = _CHOICE.search(prompt)
    return not (chosen and len(words) <= MAX_CHOICE_WORDS and _CHOOSES.search(prompt[: chosen.start()] or prompt))


def is_correction(prompt: str) -> bool:
    """Says whether a prompt begins by objecting to what the agent did."""
    start = prompt[:200].replace("\u2019", "'")
    return bool(_CORRECTION.search(start)) and not _NO_OBJECTION.match(start)


def accepted_part(prompt: str, reply: str, length: int) -> str:
    """Returns the numbered items of the reply that the prompt chooses, or else the reply's last paragraphs."""
    reply = reply[-MAX_READ:]
    # Where a reply has several lists, the last one holds the options.
    items = {label: text.replace("**", "").strip(" |") for label, text in _ITEM.findall(reply)}
    chosen = [] if _LEAVES_OUT.search(prompt) else [it for it in _choices(prompt) if it in items]
    if chosen:
        each = max(length // len(chosen) - 5, 40)
        return " ".join(f"{it}. {items[it][:each]}{'…' * (len(items[it]) > each)}" for it in chosen)
    reply = _CODE_OR_TABLE.sub("", reply).strip() or reply
    *earlier, text = [" ".join(it.replace("**", "").split()) for it in re.split(r"\n\s*\n", reply.strip())]
    while earlier and len(earlier[-1]) + len(text) < length:
        text = f"{earlier.pop()} {text}"
    if earlier and len(text) < length // 3:  # "Shall I?" alone proposes nothing.
        text = f"{earlier[-1][: length - len(text) - 3]}… {text}"
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _choices(prompt: str) -> list[str]:
    found: list[str] = []
    for first, last, letter in _CHOICE.findall(prompt):
        found += [letter] if letter else map(str, range(int(first), int(last or first) + 1))
    return list(dict.fromkeys(found))
