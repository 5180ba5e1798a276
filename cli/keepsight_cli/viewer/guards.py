"""Keeps other sites out. Any page can make a browser call a port, even one on loopback."""

import ipaddress
import re
from collections.abc import Collection

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

API_PREFIX = "/api/"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def same_site_only(names: Collection[str], any_address: bool) -> Middleware:
    """Answers to loopback and to `names`, and with `any_address`, to any IP address."""
    known = {"localhost", *map(_without_port, names)}

    def is_ours(host: str) -> bool:
        # A site can point a name of its own at this machine, but never an address.
        try:
            return ipaddress.ip_address(host).is_loopback or any_address
        except ValueError:
            return host in known

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_ours(_without_port(request.headers.get(hdrs.HOST, ""))):
            raise web.HTTPForbidden(
                text="The viewer does not know this host name. If it is yours, "
                "start 'keepsight view' with --allow-host NAME.\n"
            )
        if request.path.startswith(API_PREFIX) and not _is_from_own_page(request):
            raise web.HTTPForbidden(text="Only the viewer's own page may make this request.\n")
        return await handler(request)

    return guard


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # Pictures stay off the visitor's disk, and the page is fetched anew after an upgrade.
    is_api = request.path.startswith(API_PREFIX)
    response.headers[hdrs.CACHE_CONTROL] = "no-store" if is_api else "no-cache"


def _without_port(host: str) -> str:
    """A tunnel or a container's mapping changes the port."""
    return re.sub(r":\d+$", "", host).strip("[]").lower()


def _is_from_own_page(request: web.Request) -> bool:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        return False
    origin = request.headers.get(hdrs.ORIGIN)
    if origin is None:
        # Browsers leave it out only of plain reads, whose answers another site cannot see.
        return request.method == hdrs.METH_GET and hdrs.UPGRADE not in request.headers
    # A proxy may have taken the TLS off.
    return origin in (f"{request.scheme}://{request.host}", f"https://{request.host}")
