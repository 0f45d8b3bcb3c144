"""Starts dsengine-serve and sends it uploads, good and bad. The load benchmark and the server's tests share it."""

import http.client
import json
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

BOUNDARY = "a-boundary-that-no-clip-holds"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
FAULTS = ("corrupt", "empty", "oversized", "abandoned")


def form(audio: bytes, **fields: str) -> bytes:
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts.append(('name="file"; filename="clip.wav"', audio))
    body = b"".join(
        f"--{BOUNDARY}\r\nContent-Disposition: form-data; {n}\r\n\r\n".encode() + v + b"\r\n" for n, v in parts
    )
    return body + f"--{BOUNDARY}--\r\n".encode()


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    headers: http.client.HTTPMessage

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    """Leaving it as a context manager sends SIGTERM, and demands a clean exit."""

    def __init__(self, program: Path, *options: object) -> None:
        self.process = subprocess.Popen([program, "--port", "0", *map(str, options)], stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as output:
            self.url = output.readline().removeprefix("listening on ").strip()
        if not self.url:
            raise RuntimeError(f"the server ended with status {self.process.wait()}")
        self.port = int(self.url.rstrip("/").rpartition(":")[2])

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGTERM)
        self.await_clean_exit()

    def await_clean_exit(self) -> None:
        try:
            if status := self.process.wait(timeout=60):
                raise RuntimeError(f"the server ended with status {status}")
        finally:
            self.process.kill()

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, path, body, dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.read(), response.headers)
        finally:
            connection.close()

    def post(self, audio: bytes, path: str = "/transcribe", **fields: str) -> Reply:
        return self.request("POST", path, form(audio, **fields), FORM)

    def begin_upload(self, body: bytes, count: int) -> socket.socket:
        """Sends only the first `count` bytes of the body."""
        client = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        head = (
            f"POST /transcribe HTTP/1.1\r\nContent-Type: {FORM['Content-Type']}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        client.sendall(head.encode() + body[:count])
        return client

    def metric(self, name: str) -> float:
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name + " "))


@dataclass
class Load:
    outcomes: Counter[str] = field(default_factory=Counter)  # "good 200", "corrupt 400"
    latencies: list[float] = field(default_factory=list)  # of the good requests that were answered
    wrong: list[str] = field(default_factory=list)
    resident_mib: list[float] = field(default_factory=list)  # after each tenth of the requests
    seconds: float = 0


def apply_load(server: Server, clips: Sequence[bytes], count: int, clients: int, oversized: bytes | None) -> Load:
    """With an `oversized` upload, a fifth of the requests have a fault. Good ones must get what they get alone."""
    alone = [server.post(clip) for clip in clips]
    load, counting = Load(), threading.Lock()
    load.wrong += [f"a clip alone got {reply.status}: {reply.body!r}" for reply in alone if reply.status != 200]

    def send(number: int) -> None:
        draw = Random(number)
        kind = draw.choice(FAULTS) if oversized and draw.random() < 0.2 else "good"
        clip, started = clips[number % len(clips)], time.perf_counter()
        reply = None
        if kind == "abandoned":
            body = form(clip)
            server.begin_upload(body, draw.choice([draw.randrange(len(body)), len(body)])).close()
        else:
            corrupt = draw.choice([clip[:20], b"not audio " * 99])
            reply = server.post({"good": clip, "corrupt": corrupt, "empty": b"", "oversized": oversized or b""}[kind])
        with counting:
            load.outcomes[f"{kind} {reply.status}" if reply else kind] += 1
            if reply and kind == "good" and reply.status == 200:
                load.latencies.append(time.perf_counter() - started)
            if reply and not is_right(kind, reply, alone[number % len(clips)]):
                load.wrong.append(f"request {number} ({kind}) got {reply.status}: {reply.body[:200]!r}")
        if (number + 1) % max(count // 10, 1) == 0:
            load.resident_mib.append(server.metric("process_resident_memory_bytes") / 2**20)

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, range(count)))
    load.seconds = time.perf_counter() - began
    return load


def is_right(kind: str, reply: Reply, alone: Reply) -> bool:
    if reply.status in (429, 503):
        return "Retry-After" in reply.headers
    if kind == "good":
        return reply.status == 200 and reply.body == alone.body
    return reply.status == (413 if kind == "oversized" else 400) and bool(reply.json()["message"])
