"""What a caller may ask for, from a query string or from options: filters and paging."""

import base64
import functools
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, TypeVar, get_args, get_origin
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from asz_agent.config import Duration
from asz_collector.core.errors import BadRequest

T = TypeVar("T")
ParametersT = TypeVar("ParametersT", bound=Struct)

MAX_LIMIT = 1000
MAX_VALUES = 100  # Of one filter.
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AGO = {"tomorrow": -1, "today": 0, "yesterday": 1}

Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Values = str | tuple[str, ...] | None
"""A parameter that can be given several times, which means any of them."""


class Paging(Struct, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1)] = 50
    cursor: str | None = None

    @property
    def size(self) -> int:
        return min(self.limit, MAX_LIMIT)

    @property
    def skipped(self) -> int:
        """In a ranked list, whose cursor is the number of items before the page."""
        return min(max((self.position(tuple[Number]) or (0,))[0], 0), 2**31)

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
    session: Values = None
    project: Values = None  # Its path, or the last part of it.
    runtime: Values = None
    owner: Values = None
    host: Values = None
    branch: Values = None
    model: Values = None
    tool: Values = None
    tag: Values = None
    attr: Values = None  # KEY=VALUE. A session has each key, with one of the values that are given for it.
    starred: bool = False
    score: Values = None  # NAME, or a comparison such as NAME>=0.5.
    since: str | None = None  # A time, a date, a day such as today or monday, or an age such as 7d. From this on.
    until: str | None = None  # Up to this, and without it.
    tz: str | None = None  # The IANA zone of dates and days; this machine's own if not given.

    def values(self, name: str) -> tuple[str, ...]:
        given: Values = getattr(self, name)
        return (given,) if isinstance(given, str) else tuple(given or ())

    def allows(self, name: str, value: str | None) -> bool:
        return not (wanted := self.values(name)) or value in wanted

    @property
    def zone(self) -> tzinfo | None:
        try:
            return ZoneInfo(self.tz.strip()) if self.tz else None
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
            day = _named_day(text.strip().lower(), datetime.now(self.zone).date())
            moment = datetime.combine(day, time()) if day else datetime.fromisoformat(text.strip().upper())
            return round((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp() * 1000)
        except (ValueError, OverflowError, OSError):
            expected = "2026-01-31, 2026-01-31T09:00:00Z, today, yesterday, a weekday or an age such as 7d"
            raise BadRequest(f"{name}: expected {expected}") from None


def _named_day(name: str, today: date) -> date | None:
    """A weekday is the latest of that name, which can be today."""
    ago = {it: (today.weekday() - number) % 7 for number, day in enumerate(_WEEKDAYS) for it in (day, day[:3])}
    days = (ago | _DAYS_AGO).get(name)
    return None if days is None else today - timedelta(days=days)


def parse(cls: type[ParametersT], given: Mapping[str, Any]) -> ParametersT:
    """Keys that `cls` does not have are ignored, and an empty value is one not given.

    Of a key that `given` holds twice, as a query string can, a tuple takes all and any other field the last.
    """
    values: dict[str, Any] = {}
    several: dict[str, list[Any]] = {}
    for key, value in given.items():
        if key in cls.__struct_fields__ and value not in (None, "", (), []):
            listed = value if isinstance(value, tuple | list) else [value]
            for it in listed:
                check_text(key, str(it))
            if key in _repeatable(cls):
                several.setdefault(key, []).extend(it for it in listed if it)
            else:
                values[key] = value
    for key, listed in several.items():
        if len(listed) > MAX_VALUES:
            raise BadRequest(f"{key}: it can be given {MAX_VALUES} times at most")
        values[key] = listed[0] if len(listed) == 1 else tuple(listed) or None
    try:
        return msgspec.convert(values, cls, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`").partition("[")[0]
        if choices := _choices(cls, key):
            problem = f"expected one of {', '.join(choices)}"
        raise BadRequest(f"{key}: {problem}" if key else problem) from None


@functools.cache
def _repeatable(cls: type[Struct]) -> set[str]:
    return {it.name for it in msgspec.structs.fields(cls) if any(get_origin(of) is tuple for of in get_args(it.type))}


def _choices(cls: type[Struct], key: str) -> list[str]:
    types = [msgspec.inspect.type_info(it.type) for it in msgspec.structs.fields(cls) if it.name == key]
    for it in (member for whole in types for member in getattr(whole, "types", [whole])):
        if isinstance(it, msgspec.inspect.EnumType):
            return [str(member.value) for member in it.cls]
        if isinstance(it, msgspec.inspect.LiteralType):
            return list(map(str, it.values))
    return []


def check_text(name: str, text: str) -> None:
    """No stored name holds these, and the databases refuse them as parameters."""
    if any(character == "\x00" or "\ud800" <= character <= "\udfff" for character in text):
        raise BadRequest(f"{name}: not valid text")
