"""The Lua scripts. Each is the contract's constants, the parts that it shares, and its own file."""

import hashlib
from pathlib import Path

from proteus_bot.store import base, common

_CONSTANTS = {
    "FORMAT_VERSION": base.FORMAT_VERSION,
    "OLDEST_FORMAT_VERSION": base.READABLE_VERSIONS[0],
    "DEDUPE_SECONDS": base.DEDUPE_SECONDS,
    "CLAIM_ITEMS": base.CLAIM_ITEMS,
    "CAPPED_ITEMS": base.CAPPED_ITEMS,
    "CROWDED_ITEMS": base.CROWDED_ITEMS,
    "CROWDED_SHARE": base.CROWDED_SHARE,
    "URGENT_SECONDS": base.URGENT_SECONDS,
    "QUEUE": repr(base.QUEUE),
    "SWEEP_STEP": common.SWEEP_STEP,
    **{posted.name: posted.value for posted in base.Posted},
}


class Script:
    """A Lua script, put together from files in lua/, and the hash that Redis knows it by."""

    def __init__(self, *names: str) -> None:
        folder = Path(__file__).with_name("lua")
        parts = [f"local {name} = {value}" for name, value in _CONSTANTS.items()]
        parts += [(folder / f"{name}.lua").read_text() for name in ("common", *names)]
        self.source = "\n".join(parts)
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


JOIN = Script("format", "join")
UPGRADE = Script("format", "upgrade")
OLDER = Script("format", "older")
WRITE = Script("records", "write")
SPENT = Script("spent")
CLAIM = Script("format", "mail", "claim")
RENEW = Script("renew")
PEEK = Script("mail", "peek")
SESSIONS = Script("sessions")
GET = Script("records", "get")
SCAN = Script("records", "scan")
COUNTERS = Script("records", "counters")
RESERVE = Script("reserve")
SWEEP = Script("records", "sweep")
EXPORT = Script("export")
IMPORT = Script("records", "import")

ALL = (
    JOIN,
    UPGRADE,
    OLDER,
    WRITE,
    SPENT,
    CLAIM,
    RENEW,
    PEEK,
    SESSIONS,
    GET,
    SCAN,
    COUNTERS,
    RESERVE,
    SWEEP,
    EXPORT,
    IMPORT,
)
