"""The parameters that many questions share: filters and paging."""

import base64
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from msgspec import Meta, Struct

from asz_agent.config import Duration
from asz_collector.core.clock import now_ms
from asz_collector.core.errors import BadRequest
from asz_collector.queries.arguments import about

T = TypeVar("T")
PageT = TypeVar("PageT", bound=Mapping[str, Any])

MAX_LIMIT = 1000
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AGO = {"tomorrow": -1, "today": 0, "yesterday": 1}

Number = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Values = str | tuple[str, ...] | None
"""A parameter that can be given several times, which means any of them."""
Limit = Annotated[int, about(f"How many items a page holds, up to {MAX_LIMIT}.", ge=1)]
Zone = Annotated[
    str | None,
    about("The time zone of dates, days and printed times. The default is this machine's.", metavar="ZONE"),
]


def listed(given: Values) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


class Paging(Struct, frozen=True, kw_only=True):
    limit: Limit = 50
    cursor: Annotated[str | None, about("Continues a list. Give the `next` of the page before.")] = None

    @property
    def size(self) -> int:
        return min(self.limit, MAX_LIMIT)

    @property
    def skipped(self) -> int:
        """Returns the number of items before this page, which is what the cursor of a ranked list holds."""
        return min(max((self.position(tuple[Number]) or (0,))[0], 0), 2**31)

    def position(self, type_: type[T]) -> T | None:
        """Returns the position that `cursor_at` was given for the page before."""
        if self.cursor is None:
            return None
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self.cursor + "=="), type=type_)
        except (ValueError, msgspec.MsgspecError):
            raise BadRequest("cursor: expected the value of `next` from the previous page") from None

    def page(self, found: Sequence[T], position: Callable[[T], object] | None = None) -> tuple[list[T], str | None]:
        """Cuts a page from more than `size` items, and gives the cursor of the next page if there is one.

        That cursor holds the `position` of the page's last item. Without that function, it holds `skipped`.
        """
        page = list(found[: self.size])
        if len(found) == len(page):
            return page, None
        return page, cursor_at(position(page[-1]) if position else [self.skipped + len(page)])


def cursor_at(position: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def pages(fetch: Callable[[Paging], PageT]) -> Iterator[PageT]:
    page = fetch(Paging(limit=MAX_LIMIT))
    yield page
    while page["next"]:
        yield (page := fetch(Paging(limit=MAX_LIMIT, cursor=page["next"])))


def everything(fetch: Callable[[Paging], Mapping[str, Any]], name: str) -> Iterator[Any]:
    """Yields the items of every page of a list."""
    return (item for page in pages(fetch) for item in page[name])


class Filters(Struct, frozen=True, kw_only=True):
    session: Annotated[Values, about("Only this session.", metavar="ID")] = None
    project: Annotated[Values, about("Only this project: its path, or the last part of it.")] = None
    runtime: Annotated[Values, about("Only this runtime, such as claude-code, codex or langgraph.")] = None
    owner: Annotated[Values, about("Only this owner's sessions.")] = None
    team: Annotated[Values, about("Only the sessions of this team's members and apps.")] = None
    host: Annotated[Values, about("Only sessions from this machine.")] = None
    branch: Annotated[Values, about("Only work on this git branch.")] = None
    model: Annotated[Values, about("Only work of this model.")] = None
    tool: Annotated[Values, about("Only calls of this tool, such as Bash.")] = None
    node: Annotated[Values, about("Only work in this node of a graph.")] = None
    tag: Annotated[Values, about("Only sessions with this tag.")] = None
    # A Talk needs every key that is given, with one of the values that are given for that key.
    attr: Annotated[Values, about("Only Talks with this attribute, given as KEY=VALUE.", metavar="KEY=VALUE")] = None
    starred: Annotated[bool, about("Only sessions with a star.")] = False
    score: Annotated[Values, about("Only sessions with this score: NAME, or a comparison such as NAME>=0.5.")] = None
    since: Annotated[str | None, about("From this date, time or age on: 2026-01-31, today, monday or 7d.")] = None
    until: Annotated[str | None, about("Before this date, time or age.")] = None
    tz: Zone = None

    def values(self, name: str) -> tuple[str, ...]:
        return listed(getattr(self, name))

    def allows(self, name: str, value: str | None) -> bool:
        return not (wanted := self.values(name)) or value in wanted

    @property
    def zone(self) -> tzinfo | None:
        try:
            return ZoneInfo(self.tz.strip()) if self.tz else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise BadRequest(f"tz: {self.tz!r} is not a time zone; give one such as UTC or Europe/Paris") from None

    @property
    def is_empty(self) -> bool:
        """Whether it selects everything. The time zone selects nothing by itself."""
        return self == Filters(tz=self.tz)

    @property
    def narrows_steps(self) -> bool:
        """Whether it can select part of a session."""
        return any((self.since, self.until, self.branch, self.model, self.tool, self.node, self.attr))

    @property
    def since_ms(self) -> int | None:
        return self._moment("since", now_ms())

    @property
    def until_ms(self) -> int | None:
        return self._moment("until", now_ms())

    def pinned(self, now: int) -> "Filters":
        """Replaces a relative period such as `7d` by what it means at `now`, so that all queries agree on it."""
        changes = {}
        for name in ("since", "until"):
            text = (getattr(self, name) or "").strip()
            # A value that cannot be read stays, and is refused where it is used.
            with contextlib.suppress(BadRequest, ValueError, OverflowError):
                if day := _named_day(text.lower(), datetime.fromtimestamp(now / 1000, self.zone).date()):
                    changes[name] = day.isoformat()
                elif text:
                    moment = datetime.fromtimestamp(now / 1000 - Duration.parse(text), UTC)
                    changes[name] = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return msgspec.structs.replace(self, **changes)

    def _moment(self, name: str, now: int) -> int | None:
        if (text := getattr(self, name)) is None:
            return None
        try:
            return now - round(Duration.parse(text) * 1000)
        except ValueError:
            pass
        try:
            day = _named_day(text.strip().lower(), datetime.fromtimestamp(now / 1000, self.zone).date())
            moment = datetime.combine(day, time()) if day else datetime.fromisoformat(text.strip().upper())
            return round((moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp() * 1000)
        except (ValueError, OverflowError, OSError):
            expected = "2026-01-31, 2026-01-31T09:00:00Z, today, yesterday, a weekday or an age such as 7d"
            raise BadRequest(f"{name}: expected {expected}") from None


def _named_day(name: str, today: date) -> date | None:
    """Returns the day that a word names. A weekday is the latest of that name, which can be today."""
    ago = {it: (today.weekday() - number) % 7 for number, day in enumerate(_WEEKDAYS) for it in (day, day[:3])}
    days = (ago | _DAYS_AGO).get(name)
    return None if days is None else today - timedelta(days=days)


def local_zone() -> str:
    """Returns the IANA name of this machine's time zone."""
    import tzlocal

    try:
        return str(tzlocal.get_localzone_name() or "UTC")
    except LookupError:
        raise BadRequest("this machine's time zone has no IANA name; give one with --tz") from None
