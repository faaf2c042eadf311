"""Sub-queries a second against a simulated model on loopback, as a share of the ideal rate.

    python3 dev.py python benchmarks/gateway.py

The server is a process of its own. It answers as Ollama does after 200 ms, with as many calls at
once as a case gives it lanes; further calls queue.
"""

import asyncio
import json
import multiprocessing
import os
import socket
import tempfile
import time

from rlm_core import Workspace

LATENCY = 0.2
REPLIES = {
    b"/api/tags": {"models": [{"name": "simulated"}]},
    b"/api/show": {"model_info": {}},
    b"/api/chat": {"message": {"content": "ok"}, "done": True},
}
# Calls, the server's lanes, and the `concurrency` argument.
CASES = [(2000, 64, 64), (400, 8, None), (60, 1, None)]


def serve(listener: socket.socket, lanes: int) -> None:
    """Answer until ended."""

    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while request := await reader.readline():
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(
                int(head.partition(b"content-length: ")[2].split(b"\r")[0] or 0)
            )
            if (path := request.split()[1]) == b"/api/chat":
                async with free:
                    await asyncio.sleep(LATENCY)
            body = json.dumps(REPLIES[path]).encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    async def main() -> None:
        await (await asyncio.start_server(talk, sock=listener)).serve_forever()

    free = asyncio.Semaphore(lanes)
    asyncio.run(main())


def measure(calls: int, lanes: int, concurrency: int | None) -> float:
    """The seconds that a batch takes, with pricing, the cache and the trace all at work."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=256) as listener,
        tempfile.TemporaryDirectory() as data,
    ):
        server = multiprocessing.Process(target=serve, args=(listener, lanes), daemon=True)
        server.start()
        os.environ["OLLAMA_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        prices = {"simulated": {"input": 0.1, "output": 0.5}}
        with Workspace(data, provider="ollama", model="simulated", prices=prices) as workspace:
            workspace.load("text", "".join(f"{n} {'word ' * 400}\n" for n in range(calls)))
            workspace.chunk("text", size=1)
            started = time.perf_counter()
            reply = workspace.sub_query_batch("Anything odd?", "text", concurrency=concurrency)
            seconds = time.perf_counter() - started
        server.terminate()
    if reply["usage"]["calls"] != calls:
        raise RuntimeError(reply["usage"])
    return seconds


if __name__ == "__main__":
    print("| Calls | Server's lanes | concurrency | Seconds | Share of the ideal rate |")
    for case in CASES:
        taken = measure(*case)
        ideal = case[0] * LATENCY / case[1]
        print(
            f"| {case[0]:,} | {case[1]} | {case[2] or 'adaptive'} | {taken:.2f} | {ideal / taken:.0%} |"
        )
