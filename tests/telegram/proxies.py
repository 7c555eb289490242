"""Small proxies on loopback. They know made-up host names only, so no test can go around them."""

import asyncio
import base64
import contextlib

from yarl import URL

LOGIN = "ann:proxy-password"


class Proxy:
    def __init__(self, scheme):
        self.scheme = scheme
        self.ports = {}
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"{self.scheme}://{LOGIN}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.close()
        await self._server.wait_closed()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            greet = _greet_http if self.scheme == "http" else _greet_socks
            host, is_let_in, head = await greet(reader, writer)
            if is_let_in:
                back, onward = await asyncio.open_connection("127.0.0.1", self.ports[host])
                self._writers.append(onward)
                onward.write(head)
                await asyncio.gather(_pipe(reader, onward), _pipe(back, writer))


async def _greet_http(reader, writer):
    head = await reader.readuntil(b"\r\n\r\n")
    return URL(head.split()[1].decode()).host, base64.b64encode(LOGIN.encode()) in head, head


async def _greet_socks(reader, writer):
    async def counted(skip=0):
        return await reader.readexactly((await reader.readexactly(skip + 1))[-1])

    await counted(skip=1)
    writer.write(b"\x05\x02")  # asks for a name and a password
    login = b":".join([await counted(skip=1), await counted()])
    writer.write(b"\x01\x00")
    host = await counted(skip=4)
    await reader.readexactly(2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return host.decode(), login.decode() == LOGIN, b""


async def _pipe(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
