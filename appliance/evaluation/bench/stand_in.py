"""A stand-in for a model service, on loopback. It speaks just enough of Anthropic's API, and plans nothing.

It says in each reply how long it held the request, so that the rest of a robot's wait is known to be the host's.
"""

import asyncio
import contextlib
import json
import multiprocessing
import re
import socket
import time
from collections.abc import Iterator
from functools import partial

THINK_S = 2.0
BYTES_PER_TOKEN = 40
NEVER_ANSWER = "Never answer this robot."


@contextlib.contextmanager
def serving(think_s: float = THINK_S) -> Iterator[str]:
    """In a process of its own. Yields its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        model = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener, think_s), daemon=True)
        model.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield url
    finally:
        model.kill()
        model.join()


def _serve(listener: socket.socket, think_s: float) -> None:
    async def run() -> None:
        server = await asyncio.start_server(partial(_converse, think_s), sock=listener, limit=1 << 24, backlog=1024)
        if parent := multiprocessing.parent_process():  # It must not outlive a benchmark that is killed.
            asyncio.get_running_loop().add_reader(parent.sentinel, server.close)
        await server.serve_forever()

    asyncio.run(run())


async def _converse(think_s: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))
            body = await reader.readexactly(int(length[1]) if length else 0)
            began_s = time.monotonic()
            if NEVER_ANSWER.encode() in body[:32_000]:
                await reader.read()
                return
            input_tokens, body = len(body) // BYTES_PER_TOKEN, b""
            await asyncio.sleep(think_s)
            reply = _reply(time.monotonic() - began_s, input_tokens)
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
                % (len(reply), reply)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


def _reply(held_s: float, input_tokens: int) -> bytes:
    walk = {"name": "navigate_relative", "input": {"turn_deg": 0, "distance_m": 1}}
    content = [{"type": "text", "text": str(held_s)}, {"type": "tool_use", "id": f"toolu_{time.monotonic_ns()}"} | walk]
    message = {"id": "msg", "type": "message", "role": "assistant", "model": "stand-in", "stop_reason": "tool_use"}
    usage = {"input_tokens": input_tokens, "output_tokens": 100}
    return json.dumps(message | {"content": content, "usage": usage}).encode()
