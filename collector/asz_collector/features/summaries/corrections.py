"""Finds the instructions in what people typed, and groups those that say the same.

The word lists are English, so a lesson that rests on them is marked as inferred.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from snowballstemmer.english_stemmer import EnglishStemmer

MAX_MESSAGE_CHARACTERS = 600  # A longer message describes a task.
MAX_WORDS = 18
SAME_WORDS, SAME_MEANING = 0.5, 0.7  # The cosines from which two instructions count as the same.

Mode = Literal["never", "always", "first", "plain"]
"""Only instructions of one mode are grouped, so that "commit first" and "don't commit" stay apart."""

_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n+")
_OPENING = re.compile(
    r"(?:(?:oh|ah|hmm+|um+|ok|okay|no|nope|yes|yeah|wait|actually|also|and|but|so|just|now|maybe|please|sorry|let'?s"
    r"|(?:can|could) (?:you|we))\b[\s,.:-]*)+",
    re.IGNORECASE,
)
_MODES: dict[Mode, re.Pattern[str]] = {
    "never": re.compile(
        r"^(?:don'?t|do not|never(?! mind)|stop \w+ing|avoid|no need to|you should(?:n't| not))\b", re.I
    ),
    "always": re.compile(
        r"^(?:always|prefer|remember to|make sure|you (?:should|must) always|from now on"
        r"|use .{1,60}\b(?:instead|not))\b",
        re.I,
    ),
    "first": re.compile(r"\w \bfirst\b(?:\W*$|[,;] | (?:please|then|so|maybe|before)\b)|\bbefore (?:we|you) \w", re.I),
}
_PROPOSES = re.compile(r"(?:let'?s|we|you)\W*$", re.IGNORECASE)
_OF_THE_MOMENT = re.compile(r"\b(?:this|that|it|these|those|thing|now|here|yet)\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"(?:what|why|how|where|when|which|who|is|isn't|are|do (?:we|you|i)|does|did|should|would)\b", re.I
)
_STATEMENT = re.compile(r"(?:i|i'\w+|we|it|it's|the|this|that|there|these|they|my|our)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_][\w']*")
_EMPTY_WORDS = frozenset(
    """a about again all always an and any anything are as at avoid be before but by can continue discuss do don't dont
    else ever first fix for from go going have here i if in instead into is it it's its just keep let's lets like
    make maybe me more my need never no not now of off on one only or our out please prefer remember should so start
    stop sure talk that the them then there these thing things this those to too try up us use wait we what with worry
    yeah yes you your""".split()  # noqa: SIM905
)

_ANY_ACTION = frozenset({"write", "run", "add", "check", "updat", "read", "chang", "creat", "give", "look"})


class Instruction(NamedTuple):
    text: str
    mode: Mode
    terms: frozenset[str]
    leading: frozenset[str]  # The terms of its first two words, which say what to do.

    @property
    def is_general(self) -> bool:
        """False for an instruction such as "don't check this in", which means nothing in another session."""
        return not _OF_THE_MOMENT.search(self.text)


def instructions_in(message: str, *, is_correction: bool) -> Iterator[Instruction]:
    """Yields a message's instructions.

    In a correction any request counts, and in other prompts only one worded as a rule.
    """
    if len(message) > MAX_MESSAGE_CHARACTERS or message.startswith("/"):
        return
    for sentence in _SENTENCE.split(message.replace("\u2019", "'")):
        opening = _OPENING.match(sentence := sentence.strip(" -*"))
        text = sentence[opening.end() if opening else 0 :]
        if opening and _PROPOSES.search(opening[0]):
            text = re.sub(r"^not\b", "do not", text)
        is_question = _QUESTION.match(text) or (text.endswith("?") and not opening)
        mode: Mode = next((name for name, pattern in _MODES.items() if pattern.search(text)), "plain")
        if is_question or _STATEMENT.match(text) or len(text.split()) > MAX_WORDS or "://" in text:
            continue
        terms = terms_of(text)
        is_instruction = (is_correction and len(terms) > 1) if mode == "plain" else bool(terms)
        if is_instruction:
            text = text.rstrip("?.! ")
            yield Instruction(text[0].upper() + text[1:], mode, terms, terms_of(" ".join(text.split()[:2])))


def terms_of(text: str) -> frozenset[str]:
    return frozenset(_stem(word) for word in _WORD.findall(text.lower()) if word not in _EMPTY_WORDS and len(word) > 1)


@functools.lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    return str(EnglishStemmer().stemWord(word))


def group(
    instructions: Sequence[Instruction],
    sessions: Sequence[object],
    embed: Callable[[Sequence[str]], Sequence[Any]] | None,
) -> list[list[int]]:
    """Returns the positions of each group's members. The first is its centre, which all the others resemble.

    `sessions` has the session of each instruction.
    """
    similar = _similar_in_words(instructions)
    if embed and instructions:
        import numpy

        vectors = numpy.array(embed([it.text for it in instructions]))
        for one, other in numpy.argwhere(vectors @ vectors.T >= SAME_MEANING).tolist():
            if instructions[one].mode == instructions[other].mode:
                similar[one].add(other)
    reach = {at: len({sessions[other] for other in others}) for at, others in similar.items()}
    groups, taken = [], set[int]()

    def best_centre_first(at: int) -> tuple[int, bool, int, int]:
        return -reach[at], not instructions[at].is_general, len(instructions[at].text), at

    for centre in sorted(similar, key=best_centre_first):
        if centre not in taken:
            groups.append([centre, *sorted(similar[centre] - taken - {centre})])
            taken |= similar[centre]
    return groups


def _similar_in_words(instructions: Sequence[Instruction]) -> dict[int, set[int]]:
    holders = defaultdict(set)
    for at, instruction in enumerate(instructions):
        for term in instruction.terms:
            holders[instruction.mode, term].add(at)
    similar = {}
    for at, instruction in enumerate(instructions):
        candidates = set().union(*(holders[instruction.mode, term] for term in instruction.terms))
        similar[at] = {at, *(other for other in candidates if _say_the_same(instruction, instructions[other]))}
    return similar


def _say_the_same(one: Instruction, other: Instruction) -> bool:
    """Compares two instructions.

    One shared word is enough only if it is the action of two rules, or all that they have.
    """
    shared = one.terms & other.terms
    same_action = one.mode != "plain" and bool(one.leading & other.leading - _ANY_ACTION)
    is_enough = len(shared) > 1 or same_action or one.terms == other.terms
    return is_enough and len(shared) >= SAME_WORDS * math.sqrt(len(one.terms) * len(other.terms))
