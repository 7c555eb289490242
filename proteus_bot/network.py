"""HTTP that the channels and the providers share: proxies, connections and bounded reads."""

import asyncio
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from proteus_bot.errors import ConfigError
from proteus_bot.redaction import keep_secret

if TYPE_CHECKING:
    from aiohttp import web


def proxy_for(url: URL, chosen: str | None = None) -> URL | None:
    """Reads the usual variables once. aiohttp's `trust_env` reads them for every request."""
    proxies = {} if proxy_bypass(url.host_port_subcomponent or "") else getproxies()
    if not (address := chosen or proxies.get(url.scheme) or proxies.get("all")):
        return None
    try:
        proxy = URL(address if "://" in address else f"http://{address}")
    except ValueError:
        variable = "TELEGRAM_PROXY" if chosen else f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise ConfigError(
            f"{variable} is malformed. Write http://HOST:PORT or socks5://HOST:PORT, "
            "and percent-encode any @, /, ? or # in a password."
        ) from None
    keep_secret(proxy.raw_password or "")
    return proxy


def open_session(proxy: URL | None, connections: int = 0, **options: Any) -> aiohttp.ClientSession:
    if proxy and proxy.scheme.startswith("socks"):
        connector, proxy = _socks(proxy, connections), None
    else:
        connector = aiohttp.TCPConnector(limit=connections)
    jar = aiohttp.DummyCookieJar()
    return aiohttp.ClientSession(connector=connector, proxy=proxy, cookie_jar=jar, **options)


def _socks(proxy: URL, connections: int) -> aiohttp.BaseConnector:
    try:
        from aiohttp_socks import ProxyConnector
    except ImportError:
        message = "A SOCKS proxy needs the `socks` extra: pip install aiohttp-socks"
        raise ConfigError(message) from None
    return ProxyConnector.from_url(str(proxy).replace("socks5h:", "socks5:"), limit=connections)


async def read_up_to(response: aiohttp.ClientResponse, most: int) -> bytes:
    try:
        return await response.content.readexactly(most)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


async def read_request(request: "web.Request", limit: int) -> bytes:
    """Holds to `limit` whatever the application's own is. Raises `HTTPRequestEntityTooLarge`."""
    if not request.content.at_eof():  # else a middleware of the host application has read it
        request = request.clone(client_max_size=limit)
    return await request.read()
