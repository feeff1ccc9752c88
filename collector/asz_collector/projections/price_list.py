"""The list prices of genai-prices: those that it ships, or a newer list that the user asked for."""

import contextlib
import functools
import json
import re
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import platformdirs

from asz_agent.atomic import atomic_write
from asz_collector.core.errors import AszError
from asz_collector.dialects.providers import is_local_model

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, Provider

MAX_LIST_BYTES = 50 << 20
LATEST = datetime.max.replace(tzinfo=UTC)

# The library finds the provider of a bare name. Those of gateways and of Bedrock have to be named.
_PROVIDERS = (None, "openrouter", "aws", "litellm")
_EMBEDDING_MAKERS = ("openai", "cohere")
# What clouds and gateways add to a name. Each is taken off in turn, and none changes which model is meant.
_WINDOW = re.compile(r"\[\d+[mk]]$")
_ADDITIONS = [
    re.compile(pattern)
    for pattern in (
        r"^[^/]*/",
        r"^.*/",
        r"^(?:(?:anthropic|openai|google(?:-gla|-vertex)?|azure|bedrock|vertex)(?::|--)|databricks-)",
        r"^(?:[a-z-]{2,6}\.)?(?:anthropic|openai)\.",
        r"@[\w-]+$|:(?:nitro|floor|exacto)$",
        # Other makers sell a "-v2" or a "-thinking" as another model.
        r"^(claude.*?)(?:-v\d+(?::\d+)?|[:-](?:thinking|beta|1m))$",
        r"^(gpt-5.*?)(?:-|\()(?:minimal|low|medium|x?high)\)?$",
        r"-(?:\d{8}|\d{4}-\d\d-\d\d|latest)$",
    )
]
_VERSION_FIRST = re.compile(r"^claude-([4-9](?:[.-]\d)?)-(opus|sonnet|haiku)")
# These do change the price, and the library would match the name without them.
_VARIANT = re.compile(r"(?<=\d)-fast$|:free$")


class Listed(NamedTuple):
    provider: "Provider"
    model: "ModelInfo"


def spellings(model: str) -> Iterator[str]:
    """Yields the name as it was recorded, and then ever simpler forms of it."""
    yield (name := model.strip().lower())
    for addition in () if is_local_model(name) else (_WINDOW, *_ADDITIONS):
        if (plainer := addition.sub(r"\1" if addition.groups else "", name)) != name:
            yield (name := plainer)
    if (reordered := _VERSION_FIRST.sub(r"claude-\2-\1", name)) != name:
        yield reordered


def without_speed(model: str) -> str | None:
    """Returns a model's name without the fast speed that a gateway has put into it."""
    name = _WINDOW.sub("", model.lower())
    return name.removesuffix("-fast") if name.endswith("-fast") and _VARIANT.search(name) else None


@functools.lru_cache(maxsize=1024)
def find(model: str) -> tuple[Listed, ...]:
    """Returns the entries for each spelling: a gateway's or a cloud's own comes before the maker's."""
    found = []
    for name in () if is_local_model(model) else spellings(_WINDOW.sub("", model.lower())):
        for provider in (*_EMBEDDING_MAKERS, *_PROVIDERS) if "embed" in name else _PROVIDERS:
            with contextlib.suppress(LookupError):
                found.append(Listed(*_snapshot().find_provider_model(name, None, provider, None)))
                break
    if variant := _VARIANT.search(_WINDOW.sub("", model.lower())):
        return tuple(it for it in found if it.model.id.endswith(variant[0]))
    return tuple(found)


@functools.cache
def search_fee(provider: str) -> float | None:
    """Returns dollars for a thousand web searches, where a maker prices the tool and not the model, and its entries
    agree.
    """
    models = [
        model for it in _snapshot().providers if it.id == provider in ("anthropic", "openai") for model in it.models
    ]
    fees = {model.get_prices(LATEST).web_searches_kcount for model in models} - {None}
    return float(str(fees.pop())) if len(fees) == 1 else None


@functools.cache
def edition() -> str:
    refreshed = _refreshed()
    return f"genai-prices {version('genai-prices')}" + (
        f", refreshed ({zlib.crc32(refreshed):08x})" if refreshed else ""
    )


def refresh(url: str | None = None) -> int:
    """Downloads the list, for this and later processes. Returns how many models it holds."""
    from urllib.request import Request, urlopen

    from genai_prices.update_prices import DEFAULT_UPDATE_URL

    url = url or DEFAULT_UPDATE_URL
    try:
        with urlopen(Request(url, headers={"User-Agent": "asz"}), timeout=30) as response:
            data = response.read(MAX_LIST_BYTES)
        models = sum(len(provider.models) for provider in _parse(data).providers)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise AszError(f"no price list from {url}, so the current one is kept: {str(error).splitlines()[0]}") from None
    if not models:
        raise AszError(f"the list at {url} holds no model, so the current one is kept")
    _path().parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(_path()) as file:
        file.write(data)
    forget()
    return models


def forget() -> None:
    """Makes this process read the list again."""
    for cached in (_refreshed, _snapshot, edition, find, search_fee):
        cached.cache_clear()


def _path() -> Path:
    """Returns the path of the refreshed list.

    A later release of the library has a later list, and ignores this file.
    """
    return platformdirs.user_data_path("asz", appauthor=False) / f"prices-{version('genai-prices')}.json"


@functools.cache
def _refreshed() -> bytes | None:
    return _path().read_bytes() if _path().is_file() else None


@functools.cache
def _snapshot() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return _parse(data) if (data := _refreshed()) else get_snapshot()


def _parse(data: bytes) -> "DataSnapshot":
    """Parses a list without the library's public updater, which only keeps a list in memory."""
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import _providers_from_raw
    from genai_prices.units import UnitRegistry

    listed = json.loads(data)
    if isinstance(listed, dict):
        return DataSnapshot(_providers_from_raw(listed["providers"], UnitRegistry(listed["units"])), True)
    return DataSnapshot(_providers_from_raw(listed), True)
