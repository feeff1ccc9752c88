"""Distinguishes a person's refusal of a tool from a rule's denial, by the wording of its error."""

import re

from asz_assembler.records import Ref, Refusal, Refuser

REASON = "reason"  # In a Ref: what the person said with their refusal.
_HEAD_LENGTH = 2000
_MATCHES_NOTHING = "(?!)"


class Wording:
    """Patterns for how a runtime's errors begin. In `person`, the person's own words follow a group named `reason`."""

    def __init__(self, person: str, rule: str = _MATCHES_NOTHING) -> None:
        self._person, self._rule = re.compile(person, re.DOTALL), re.compile(rule, re.DOTALL)

    def refusal(self, error: str, reason: Ref | None = None, stated: Refuser | None = None) -> Refusal | None:
        """Returns the refusal in an error.

        `reason` points at the person's words, and `stated` is who the record says refused.
        """
        head = error[:_HEAD_LENGTH]
        if stated:
            by = stated
        elif self._rule.match(head):
            by = Refuser.RULE
        elif self._person.match(head):
            by = Refuser.PERSON
        else:
            return None
        return Refusal(by, stated is None, reason if by is Refuser.PERSON and self.reason(error) else None)

    def reason(self, error: str) -> str:
        match = self._person.match(error[:_HEAD_LENGTH])
        return error[match.end("reason") :].strip() if match and match.groupdict().get("reason") else ""
