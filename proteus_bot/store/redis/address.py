"""Reads a Redis URL, and finds the primary behind it through redis-py's own clients."""

from contextlib import aclosing, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import Connection, RedisCluster, Sentinel, SSLConnection
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.sentinel import MasterNotFoundError

from proteus_bot.store.base import StoreError

_FORMS = (
    "REDIS_URL is malformed. Write redis://[:password@]host:port[/db], unix:///path, "
    "redis+sentinel://host:port,host:port/service or redis+cluster://host:port, with rediss for "
    "TLS, and percent-encode any @, /, ? or # in the password."
)
_DEFAULT_PORTS = {"": 6379, "cluster": 6379, "sentinel": 26379}
_PATIENCE_SECONDS = 5.0
_DISCOVERY_SECONDS = 1.0
"""For each Sentinel or cluster node, so that a silent one leaves time to ask the next."""


class Address:
    """A parsed Redis URL: one server, a group of Sentinels or a cluster."""

    def __init__(self, url: str) -> None:
        # Raised outside the handler: the parser's own errors quote parts of the URL.
        with suppress(ValueError, TypeError, KeyError):
            self._parse(url.strip())
            return
        raise StoreError(_FORMS)

    def _parse(self, url: str) -> None:
        parts = urlsplit(url)
        scheme, _, self._mode = parts.scheme.partition("+")
        login, _, hosts = parts.netloc.rpartition("@")
        path = parts.path
        if scheme != "unix" and "@" in path + parts.query + parts.fragment:
            raise ValueError
        self.name = f"{parts.scheme}://{hosts}{path}"
        """Safe to show."""
        if self._mode == "sentinel":
            service, _, db = path.lstrip("/").partition("/")
            self._service, path = unquote(service), f"/{db}"
            if not service:
                raise ValueError
        if scheme != "unix" and int(path.strip("/") or 0) and self._mode == "cluster":
            raise ValueError
        self._seeds = [_node(host, _DEFAULT_PORTS[self._mode]) for host in hosts.split(",")]
        self._nodes = self._seeds
        if (len(self._nodes) > 1 and not self._mode) or not (hosts or scheme == "unix"):
            raise ValueError
        self._read_options(dict(parse_url(f"{scheme}://{login}@{path}?{parts.query}")))

    def _read_options(self, options: dict[str, Any]) -> None:
        self._class = options.pop("connection_class", Connection)
        self._sentinel_password = options.pop("sentinel_password", None)
        self.patience: float = options.pop("socket_timeout", _PATIENCE_SECONDS)
        """How many seconds of silence make an outage."""
        self._options: dict[str, Any] = options | {"protocol": 2, "decode_responses": False}
        self._connection(self._nodes[0])  # refuses an unknown option now

    def hide_secrets(self, text: str) -> str:
        for secret in filter(None, (self._options.get("password"), self._sentinel_password)):
            text = text.replace(secret, "***")
        return text

    async def connections(self, key: str) -> tuple[Connection, Connection]:
        """Two connections, not yet made, to the primary that has `key` now."""
        if self._mode == "sentinel":
            node = await self._ask_sentinels()
        elif self._mode == "cluster":
            node = await self._ask_cluster(key)
        else:
            node = self._nodes[0]
        return self._connection(node), self._connection(node)

    def _connection(self, node: tuple[str, int]) -> Connection:
        place = {} if "path" in self._options else {"host": node[0], "port": node[1]}
        connection: Connection = self._class(**self._options | place, socket_timeout=None)
        return connection

    def _discovery_options(self) -> dict[str, Any]:
        options = {name: value for name, value in self._options.items() if name != "db"}
        return options | {
            "ssl": self._class is SSLConnection,
            "socket_timeout": _DISCOVERY_SECONDS,
            "socket_connect_timeout": _DISCOVERY_SECONDS,
        }

    async def _ask_sentinels(self) -> tuple[str, int]:
        # Sentinels have a password of their own, or none, or the primary's.
        options = self._discovery_options()
        try:
            return await self._ask_sentinels_with(
                options | {"username": None, "password": self._sentinel_password}
            )
        except MasterNotFoundError as error:
            if self._sentinel_password or "AuthenticationError" not in str(error):
                raise
        return await self._ask_sentinels_with(options)

    async def _ask_sentinels_with(self, options: dict[str, Any]) -> tuple[str, int]:
        sentinel = Sentinel(self._nodes, sentinel_kwargs=options)
        try:
            host, port = await sentinel.discover_master(self._service)
            return host, port
        finally:
            for client in sentinel.sentinels:
                await client.aclose()

    async def _ask_cluster(self, key: str) -> tuple[str, int]:
        cluster = RedisCluster(
            startup_nodes=[ClusterNode(*node) for node in self._nodes],
            require_full_coverage=False,
            **self._discovery_options(),
        )
        async with aclosing(cluster):
            await cluster.initialize()
            # The nodes in the URL may be the ones that fail next.
            known = [(node.host, int(node.port)) for node in cluster.get_nodes()]
            self._nodes = list(dict.fromkeys(self._seeds + known))
            primary = cluster.get_node_from_key(key)
            assert primary is not None  # only a replica can be missing
            return primary.host, int(primary.port)


def _node(text: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    return parts.hostname or "localhost", parts.port or default_port
