"""What the bots share: the prompt, the tools, and the report of their own use of the machine."""

import asyncio
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

INSTRUCTIONS = "You are a shop's support agent. Look an order up before you speak of it."
FAQ, LEDGER = "faq", "ledger.txt"
STAFF = -1001234567890
NEWS = "Our spring sale starts on Monday."

# About 50 words, with the formatting that models really use.
PARAGRAPH = """**Your order** left our warehouse today, and should reach you _by Friday_. \
You can follow it on [the carrier's page](https://example.com/track) with the code `ZX-81`.

- If nobody is home, it waits at the nearest pick-up point 📦
- Returns are free for thirty days, in any of our shops

"""


async def find_order(order_id: int) -> dict[str, str]:
    """Look up an order."""
    return {"id": str(order_id), "status": "shipped", "carrier": "Post"}


async def refund(order_id: int) -> str:
    """Refund an order."""
    return f"Order {order_id} is refunded."


async def charge(order_id: int) -> str:
    """Charge the customer's card."""
    with Path(LEDGER).open("a") as ledger:  # noqa: ASYNC230
        print(order_id, file=ledger)
    await asyncio.sleep(float(os.environ["BENCH_CHARGE_SECONDS"]))  # for the bank's reply
    return f"Order {order_id} is paid."


async def pack(parcel: int) -> dict[str, int]:
    """A step that does nothing, so that only its journal is measured."""
    return {"parcel": parcel}


def other_tools() -> list[Callable[..., Awaitable[str]]]:
    """Those that a workload asks for, beside `find_order` and `refund`."""
    return [charge] if "BENCH_CHARGE_SECONDS" in os.environ else spare_tools()


def spare_tools(count: int | None = None) -> list[Callable[..., Awaitable[str]]]:
    """Tools that are offered and never called: by default, enough to make BENCH_TOOLS in all."""

    def make(number: int) -> Callable[..., Awaitable[str]]:
        async def search(query: str, limit: int = 10, in_stock: bool = True) -> str:
            """Search one department's catalogue, and list the best matches with their prices."""
            return "Nothing found."

        search.__name__ = f"search_{number}"
        return search

    return [make(number) for number in range(count or int(os.environ.get("BENCH_TOOLS", 2)) - 2)]


def report_usage() -> None:
    """Answers each byte on stdin with CPU seconds and peak megabytes, and stops when it closes."""

    def answer() -> None:
        while os.read(0, 1):
            print(time.process_time(), _peak_bytes() / 1e6, flush=True)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=answer, daemon=True).start()


def _peak_bytes() -> int:
    if sys.platform == "linux":  # where ru_maxrss starts from the parent's peak
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
