"""Distinguishes a person's refusal of a tool, and a rule's denial, from a tool that ran and failed."""

import re

from asz_assembler.records import Refusal, Refuser
from asz_collector.dialects.claude_code.draft import REASON, Draft
from asz_collector.dialects.claude_code.lines import Block, Line, first_text


def _starts_with(*patterns: str) -> re.Pattern[str]:
    """Matches only how a result begins, since a tool's output can quote any of these texts."""
    return re.compile(rf"\s*(?:<tool_use_error>)?(?:Error: )?(?:{'|'.join(patterns)})")


_BY_PERSON = _starts_with(
    "The user doesn.t want to (?:proceed|take this action)",
    "The agent proposed a plan that was rejected by the user",
    "Permission for this tool use was denied",
    "User (?:rejected|denied|refused) ",
    r"\[Request interrupted by user",
)
_BY_RULE = _starts_with(
    r"Permission to (?:use|read|edit|write) (?s:.){1,2000}? has been denied",
    "Permission for this action (?:has been|was) denied",
    "Claude requested permissions to ",
    r"This (?:Bash )?command .{0,100}?requires? approval",
    r".{1,300}? was blocked\. For security, Claude Code",
    "File is in a directory that is denied by your permission settings",
    r"(?:Hook )?PreToolUse:\S+ (?:hook |denied)",
    r"\w+ operation blocked by hook",
)
_REASON = re.compile(r"(?:the following reason for the rejection|[Tt]he user said):\s*")
_CLIENT_NOTES = re.compile(r"\n\n(?:Note: The user's next message|<system-reminder>)")
# The editor extension gives a person's reason as the whole result. It is recognised by its wording and its delay.
_TYPING_MS, _TYPED_LENGTH = 3000, 600
_SPOKEN = re.compile(r"\b(?:please|wait|i|we|let.s|don.t|do not|instead|actually|rather|why|can you)\b|\?$", re.I)
_PRINTED = re.compile(
    r"^(?:<|Exit code|Command |File |Found \d|\S+: )|\n[ \t]|error|fail|fatal|denied|not found|no such|cannot|usage:",
    re.I,
)


def refusal_of(draft: Draft, index: int, result: Block, waited_ms: int) -> Refusal | None:
    """Returns the refusal in an error result, if any. `waited_ms` is its delay, for a tool that asks for permission."""
    text = first_text(result)
    stated = _stated(draft.line)
    worded = Refuser.PERSON if _BY_PERSON.match(text) else Refuser.RULE if _BY_RULE.match(text) else None
    # With nobody there to ask, the client notes a missing permission as the user's rejection.
    by = Refuser.RULE if worded is Refuser.RULE and draft.line.permission_decision is None else stated or worded
    if by is None:
        is_typed = waited_ms >= _TYPING_MS and _reads_as_typed(draft.line, text)
        return Refusal(Refuser.PERSON, inferred=True, reason=draft.ref(index)) if is_typed else None
    has_reason = by is Refuser.PERSON and reason_in(draft.line, result)
    return Refusal(by, inferred=by is not stated, reason=draft.ref(f"{REASON}{index}") if has_reason else None)


def refuser_by_source(source: str) -> Refuser:
    """Says who refused, given a decision's source, such as "user_reject", "user_abort", "config" or "hook"."""
    return Refuser.PERSON if source.startswith("user") else Refuser.RULE


def reason_in(line: Line, result: Block) -> str:
    _, *said = _REASON.split(first_text(result), maxsplit=1)
    reason = (line.user_feedback or _CLIENT_NOTES.split("".join(said))[0]).strip()
    # The client writes this itself when a person wants to talk about its questions.
    return "" if reason.startswith("The user wants to clarify these questions") else reason


def _reads_as_typed(line: Line, text: str) -> bool:
    """Says whether a person seems to have typed the result in the editor extension.

    1.0 had no such extension, and a client that records its decisions would have recorded a refusal.
    """
    if line.permission_decision or (line.version or "").startswith("1.") or len(text) > _TYPED_LENGTH:
        return False
    return bool(_SPOKEN.search(text)) and not _PRINTED.search(text)


def _stated(line: Line) -> Refuser | None:
    decided, kind = line.permission_decision, line.tool_denial_kind or ""
    if decided and decided.decision == "reject" and decided.source:
        return refuser_by_source(decided.source)
    if kind == "user-rejected":
        return Refuser.PERSON
    return Refuser.RULE if kind.startswith(("permission-", "automode-")) else None
