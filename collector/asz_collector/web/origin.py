"""Keeps a page of another site from changing something through its reader's browser."""

from urllib.parse import urlsplit

from aiohttp import web

from asz_collector.core.errors import Forbidden

READING_METHODS = ("GET", "HEAD")


def check_origin(request: web.Request) -> bool:
    """Refuses what a browser sends from elsewhere, another port of this host too.

    Returns whether the request says that it comes from these pages. Only then may a cookie let it in.
    """
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is None and origin is None:
        return False
    # A proxy may have rewritten Host, so the browser's own verdict goes first. It gives none over plain HTTP.
    if site == "same-origin" or (site is None and urlsplit(origin or "").netloc == request.host):
        return True
    raise Forbidden("the request comes from another site")
