"""Makes one API server look like many: each port shows only the Nodes of one fleet.

    python3 bench/endpoints.py SERVER_PORT CERTIFICATE KEY

It reads a fleet's namespace from each line of its input, and answers with the port for that fleet.
"""
import asyncio
import contextlib
import ssl
import sys
from collections.abc import Callable
from functools import partial

from lab.provider import NAMESPACE_LABEL

LIST_NODES = b"GET /api/v1/nodes?"


async def relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter, edit: Callable[[bytes], bytes]) -> None:
    with contextlib.suppress(OSError), contextlib.closing(sink):
        while piece := await source.read(1 << 16):
            sink.write(edit(piece))
            await sink.drain()


def narrowed(namespace: str, piece: bytes) -> bytes:
    return piece.replace(LIST_NODES, LIST_NODES + f"labelSelector={NAMESPACE_LABEL}%3D{namespace}&".encode())


async def serve(port: int, certificate: str, key: str) -> None:
    as_server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    as_server.load_cert_chain(certificate, key)
    as_client = ssl.create_default_context(cafile=certificate)

    async def connect(namespace: str, requests: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        replies, to_server = await asyncio.open_connection("127.0.0.1", port, ssl=as_client)
        await asyncio.gather(relay(requests, to_server, partial(narrowed, namespace)), relay(replies, to_client, bytes))

    while line := await asyncio.to_thread(sys.stdin.readline):
        server = await asyncio.start_server(partial(connect, line.strip()), "127.0.0.1", ssl=as_server)
        print(server.sockets[0].getsockname()[1], flush=True)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), *sys.argv[2:]))
