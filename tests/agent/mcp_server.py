"""A server made with the official SDK: on stdio, or with a port as its argument on HTTP."""

import os
import sys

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
def label() -> Image:
    return Image(data=b"picture", format="png")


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


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
