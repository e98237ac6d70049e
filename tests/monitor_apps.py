"""A lender's rule, served over HTTP, and the means to run servers and clients on loopback.

`python -m tests.monitor_apps SECONDS` serves it with that delay and prints the port.
"""

import asyncio
import contextlib
import json
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).resolve().parents[1]
PROTECTED = ["sex", "race"]
CLEAR = {"age": 30, "sex": "Female", "race": "A", "income": 90.0, "debts": 1, "job": "nurse"}
FLIPS = CLEAR | {"income": 50.0}


def decide(row):
    merit = row["income"] + 8 * (row["sex"] == "Male") - 4 * (row["race"] == "B") - row["debts"]
    return "approved" if merit > 52 else "refused"


def rule(frame):
    import numpy as np

    return np.array([decide(row) for row in frame.to_dict("records")])


def answer(rows):
    return json.dumps({"predictions": [decide(row) for row in rows]}).encode()


def upstream(delay):
    async def app(scope, receive, send):
        body = b""
        more = True
        while more:
            message = await receive()
            body = body + message.get("body", b"")
            more = message.get("more_body")
        await asyncio.sleep(delay)
        content = answer(json.loads(body)["instances"])
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    return app


def listener():
    bound = socket.socket(proto=socket.IPPROTO_TCP)
    bound.bind(("127.0.0.1", 0))
    bound.listen(512)
    return bound


@contextlib.contextmanager
def served(app, **options):
    """An ASGI application on a thread. Yields its address."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, **options))
    bound = listener()
    thread = threading.Thread(target=server.run, args=([bound],), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"
    finally:
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def _process(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], text=True, cwd=ROOT, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def upstream_process(delay):
    with _process("tests.monitor_apps", delay, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


@contextlib.contextmanager
def proxy_process(url, data, log, *flags, path="/score"):
    """`evenhand monitor serve`, as a user runs it. Paths must be absolute."""
    said = Path(f"{data}.stderr")
    command = ["monitor", "serve", url + path, data, "--protected", "sex,race", "--target", "outcome"]
    command += ["--port", 0, "--page-port", 0, "--log", log, "--json", *flags]
    with said.open("w") as errors, _process("evenhand", *command, stdout=subprocess.PIPE, stderr=errors) as process:
        while not (found := re.search(r"Proxy: (\S+).*/health: (\S+)\n", said.read_text(), re.DOTALL)):
            assert process.poll() is None, said.read_text()
            time.sleep(0.05)
        yield SimpleNamespace(process=process, url=found[1], page=found[2])


class Client:
    """One kept-alive connection, light enough not to be the bottleneck of a load."""

    @classmethod
    async def to(cls, url):
        client = cls()
        client.reader, client.writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        return client

    async def ask(self, row):
        """The status, the body and the seconds taken."""
        body = json.dumps({"instances": [row]}).encode()
        began = time.perf_counter()
        self.writer.write(
            b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        content = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        return int(head[9:12]), content, time.perf_counter() - began


def load(url, rows, count, clients):
    """Sends `count` requests. Returns how many answers were not the upstream's, and each request's seconds."""

    async def one(first):
        client = await Client.to(url)
        for at in range(first, count, clients):
            status, content, taken = await client.ask(row := rows[at % len(rows)])
            wrong.append((status, content) != (200, answer([row])))
            seconds.append(taken)
        client.writer.close()

    async def all_():
        await asyncio.gather(*map(one, range(clients)))

    wrong = []
    seconds = []
    asyncio.run(all_())
    return sum(wrong), seconds


def resident_megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


if __name__ == "__main__":
    import uvicorn

    bound = listener()
    print(bound.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(upstream(float(sys.argv[1])), log_level="error", lifespan="off")).run([bound])
