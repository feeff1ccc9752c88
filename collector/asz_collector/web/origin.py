"""Protects against cross-site request forgery."""

from urllib.parse import urlsplit

from aiohttp import web

from asz_collector.core.errors import Forbidden

READING_METHODS = ("GET", "HEAD")


def check_origin(request: web.Request) -> bool:
    """Refuses a browser request from another origin, including another port of this host.

    Returns whether the request says that it comes from these pages. Only then is its cookie accepted.
    """
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is None and origin is None:
        return False
    # A proxy may have rewritten Host, so the browser's own verdict goes first. It gives none over plain HTTP.
    if site == "same-origin" or (site is None and urlsplit(origin or "").netloc == request.host):
        return True
    raise Forbidden("the request comes from another site")
