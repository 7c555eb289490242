"""A server made with the official SDK: on stdio, or with a port as its argument on HTTP."""

import asyncio
import os
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("shop", log_level="ERROR")


@server.tool(name="orders.find", annotations=ToolAnnotations(read_only_hint=True))
def find(order: int) -> str:
    """Find an order."""
    if order == 404:
        raise ToolError("There is no such order.")
    return f"Order {order} has shipped."


@server.tool()
def refund(amount: float, currency: str = "EUR") -> str:
    return f"Refunded {amount:g} {currency}."


@server.tool()
def label(order: int = 0) -> Image:
    """Called with no order, it gives something that is no picture."""
    return Image(data=b"\x89PNG\r\n\x1a\n" if order else b"picture", format="jpeg")


@server.tool()
def credentials(ctx: Context) -> str:
    header = (ctx.headers or {}).get("authorization")
    return f"{header} {os.environ.get('SHOP_KEY')} {os.environ.get('LLM_API_KEY')}"


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def die() -> None:
    os._exit(1)


@server.tool()
async def wait(folder: str, blocks: bool = False) -> int:
    """Notes the call, and lasts until the folder has `go`. If it blocks, nothing is answered."""
    with Path(folder, "calls").open("a") as calls:  # noqa: ASYNC230
        calls.write("called\n")
    while not Path(folder, "go").exists():  # noqa: ASYNC240
        time.sleep(0.01) if blocks else await asyncio.sleep(0.01)  # noqa: ASYNC251
    return os.getpid()


server.tool(name="wait_long")(wait)

if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
