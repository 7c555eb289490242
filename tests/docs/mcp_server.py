"""The MCP servers that the manual names: on stdio, or with a port as its argument on HTTP."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("documents", log_level="ERROR")


@server.tool()
def read_file(path: str) -> str:
    return f"Read {path}."


@server.tool()
def search(query: str) -> str:
    return f"Found {query}."


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
