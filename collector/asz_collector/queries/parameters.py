"""What a caller may ask for, from a query string or from options: filters and paging."""

import base64
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from asz_agent.config import Duration
from asz_collector.core.errors import BadRequest

T = TypeVar("T")
ParametersT = TypeVar("ParametersT", bound=Struct)

MAX_LIMIT = 1000

Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Paging(Struct, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1)] = 50
    cursor: str | None = None

    @property
    def size(self) -> int:
        return min(self.limit, MAX_LIMIT)

    def position(self, type_: type[T]) -> T | None:
        """What `cursor_at` was given for the page before."""
        if self.cursor is None:
            return None
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self.cursor + "=="), type=type_)
        except (ValueError, msgspec.MsgspecError):
            raise BadRequest("cursor: not one that this list gave as `next`") from None


def cursor_at(position: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def pages(fetch: Callable[[Paging], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    page = fetch(Paging(limit=MAX_LIMIT))
    yield page
    while page["next"]:
        yield (page := fetch(Paging(limit=MAX_LIMIT, cursor=page["next"])))


def everything(fetch: Callable[[Paging], dict[str, Any]], name: str) -> Iterator[dict[str, Any]]:
    """The items of every page of a list."""
    return (item for page in pages(fetch) for item in page[name])


class Filters(Struct, frozen=True, kw_only=True):
    session: str | None = None
    project: str | None = None  # Its path, or the last part of it.
    runtime: str | None = None
    owner: str | None = None
    host: str | None = None
    branch: str | None = None
    model: str | None = None
    tool: str | None = None
    since: str | None = None  # A time, a date or an age such as 7d. From this on.
    until: str | None = None  # Up to this, and without it.
    tz: str | None = None  # The IANA zone of dates and days; this machine's own if not given.

    @property
    def zone(self) -> tzinfo | None:
        try:
            return ZoneInfo(self.tz) if self.tz else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise BadRequest(f"tz: {self.tz!r} is no time zone; give one such as UTC or Europe/Paris") from None

    @property
    def narrows_steps(self) -> bool:
        """Whether it can select part of a session."""
        return any((self.since, self.until, self.branch, self.model, self.tool))

    @property
    def since_ms(self) -> int | None:
        return self._moment("since", self.since)

    @property
    def until_ms(self) -> int | None:
        return self._moment("until", self.until)

    def _moment(self, name: str, text: str | None) -> int | None:
        if text is None:
            return None
        try:
            return round((datetime.now(UTC).timestamp() - Duration.parse(text)) * 1000)
        except ValueError:
            pass
        try:
            moment = datetime.fromisoformat(text.strip().upper())
            return round((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp() * 1000)
        except (ValueError, OverflowError, OSError):
            raise BadRequest(f"{name}: expected 2026-01-31, 2026-01-31T09:00:00Z or an age such as 7d") from None


def parse(cls: type[ParametersT], given: Mapping[str, Any]) -> ParametersT:
    """Keys that `cls` does not have are ignored, and an empty value is one not given."""
    values = {key: value for key, value in given.items() if key in cls.__struct_fields__ and value not in (None, "")}
    for key, value in values.items():
        check_text(key, str(value))
    try:
        return msgspec.convert(values, cls, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise BadRequest(f"{key.rstrip('`')}: {problem}" if key else problem) from None


def check_text(name: str, text: str) -> None:
    """No stored name holds these, and the databases refuse them as parameters."""
    if any(character == "\x00" or "\ud800" <= character <= "\udfff" for character in text):
        raise BadRequest(f"{name}: not valid text")
