"""Plays the weeks, and gives their bills as a Markdown table."""

from collections.abc import Iterator, Mapping

from benchmarks.bill.host import Bill, Host
from benchmarks.bill.players import play_ours, play_peer
from benchmarks.bill.week import Exchange, Mix, week_of
from benchmarks.report import line
from proteus_bot.bot.process import run_loop

_PARTS = {
    "uncached": "Uncached",
    "read": "Cache reads",
    "5m": "5 min writes",
    "1h": "1 h writes",
    "output": "Output",
    "summaries": "Summaries",
}
_COLUMNS = ("Workload", "Size", "Bot", "Cost a turn", "Of the peer's", "Context kept")
_LEGEND = """\
Cost is in uncached input tokens, and the last columns say where it goes. Context kept is the share
of each turn's ten earlier exchanges, and of its sitting's results and photos, that its prompt held.
The peer is Pydantic AI 2.85 with all its caching on."""


def bills(mixes: Mapping[str, Mix], seed: int, has_peer: bool) -> Iterator[str]:
    yield f"{_LEGEND}\n\n{line(*_COLUMNS, *_PARTS.values())}"
    yield "|---" * 3 + "|--:" * (len(_COLUMNS) + len(_PARTS) - 3) + "|"
    for name, mix in mixes.items():
        week = week_of(mix, seed)
        labels = name, f"{mix.chats:,} chats, {len(week):,} turns"
        ours = run_loop(_bill_for(week, "proteus"))
        peers = run_loop(_bill_for(week, "peer")) if has_peer else None
        yield line(*labels, "proteus", *_cells(ours, peers))
        if peers:
            yield line(*labels, "peer", *_cells(peers, None))


async def _bill_for(week: list[Exchange], bot: str) -> Bill:
    host = Host()
    async with host.serving() as url:
        await (play_peer if bot == "peer" else play_ours)(week, host, url)
    if host.bill.turns != len(week):
        raise RuntimeError(f"The host saw {host.bill.turns} questions of {len(week)}.")
    return host.bill


def _cells(bill: Bill, peers: Bill | None) -> list[str]:
    return [
        f"{bill.cost.total() / bill.turns:,.0f}",
        f"{bill.cost.total() / peers.cost.total():.0%}" if peers else "",
        f"{bill.kept / bill.needed if bill.needed else 1:.1%}",
        *(f"{bill.cost[part] / bill.turns:,.0f}" for part in _PARTS),
    ]
