"""Failures that a user can act on. Each message is one line, and holds no transcript text."""

from typing import Any


class AszError(Exception):
    status = 500

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details  # Further keys of the API's error body.

    @property
    def with_hint(self) -> str:
        """The message, followed by what to try instead where that is known."""
        return f"{self}: {self.details['hint']}" if "hint" in self.details else str(self)


class BadRequest(AszError):
    status = 400


class NotFound(AszError):
    status = 404


class Ambiguous(AszError):
    status = 409


class StoreError(AszError):
    """The store cannot be used as it is."""


class NoStore(StoreError):
    """Nothing has been collected into that store yet."""


class OlderStore(StoreError):
    """The store's tables have not been migrated yet."""


class StoreUnavailable(StoreError):
    """The store is busy, full or out of reach. Nothing was written, and a later try may work."""

    status = 503


class OwnersUnavailable(StoreUnavailable):
    """The data of some owners is locked or out of reach. The same write may work at once without them.

    `owners` is empty if the obstacle has gone meanwhile.
    """

    def __init__(self, message: str, owners: set[str]) -> None:
        super().__init__(message)
        self.owners = owners


class Unauthenticated(AszError):
    status = 401


class Forbidden(AszError):
    status = 403


class TooLarge(AszError):
    status = 413


class UnsupportedType(AszError):
    status = 415


class Overloaded(AszError):
    """Too much is being asked at once. Nothing was done, and a later try may work."""

    status = 429


class SchemaUnsupported(AszError):
    """The session is known, but its source is too old to answer."""

    status = 503


def error_with_status(status: int, message: str, details: dict[str, Any]) -> AszError:
    """Returns the error that matches a collector's answer."""
    kinds = (BadRequest, Unauthenticated, Forbidden, NotFound, Ambiguous)
    error = next((it for it in kinds if it.status == status), AszError)(message)
    error.details = details
    return error
