"""Real Redis servers that work together. `start_redis` is the fixture of that name."""

import asyncio
from dataclasses import dataclass

from tests.kit import free_port, until
from tests.redis_server import RedisServer


@dataclass
class Watched:
    """A primary and its standby, which a Sentinel knows as `main`."""

    primary: RedisServer
    standby: RedisServer
    sentinel: RedisServer

    @classmethod
    async def start(cls, start_redis):
        primary = start_redis("repl-diskless-sync-delay 0")
        standby = start_redis(f"replicaof 127.0.0.1 {primary.port}")
        await until(lambda: standby.admin.info()["master_link_status"] == "up")
        watch = f"sentinel monitor main 127.0.0.1 {primary.port} 1"
        sentinel = start_redis(watch, "sentinel down-after-milliseconds main 500", sentinel=True)
        return cls(primary, standby, sentinel)

    async def kill_primary(self, held_session):
        """Waits until the standby knows of that session's lease, and can be promoted."""
        key = f"{{proteus:bot}}:session:{held_session}"
        await until(lambda: self.standby.admin.hexists(key, "token"))
        await until(lambda: self.sentinel.admin.sentinel_slaves("main"))
        self.primary.kill()


@dataclass
class Cluster:
    """Two primaries. `old` starts with every slot, and the URL names only `new`."""

    old: RedisServer
    new: RedisServer

    @classmethod
    async def start(cls, start_redis):
        buses = [free_port(), free_port()]
        old, new = nodes = [start_redis("cluster-enabled yes", f"cluster-port {b}") for b in buses]
        _cluster(old, "ADDSLOTSRANGE", 0, 16383)
        _cluster(new, "MEET", "127.0.0.1", old.port, buses[0])
        await until(lambda: all(b"cluster_state:ok" in _cluster(node, "INFO") for node in nodes))
        return cls(old, new)

    @property
    def url(self):
        return f"redis+cluster://127.0.0.1:{self.new.port}"

    async def move_slot(self, meanwhile):
        """Moves the slot of the bot named `bot`, and awaits `meanwhile()` halfway."""
        old, new = self.old, self.new
        slot, new_id = _cluster(old, "KEYSLOT", "{proteus:bot}"), _cluster(new, "MYID")
        _cluster(new, "SETSLOT", slot, "IMPORTING", _cluster(old, "MYID"))
        _cluster(old, "SETSLOT", slot, "MIGRATING", new_id)
        await meanwhile()
        await asyncio.to_thread(old.admin.migrate, "127.0.0.1", new.port, old.admin.keys(), 0, 5000)
        for node in (new, old):
            _cluster(node, "SETSLOT", slot, "NODE", new_id)


def _cluster(node, *arguments):
    return node.admin.execute_command("CLUSTER", *arguments)
