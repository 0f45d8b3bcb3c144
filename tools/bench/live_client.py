"""Plays live clients of dsengine-serve, good and bad. The load benchmark and the server's tests share it."""

import base64
import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from server_client import Server
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

Event = dict[str, Any]


class Live:
    """A WebSocket with a session. `audio_input` changes the session's audio.input."""

    def __init__(self, server: Server, audio_input: Event | None = None, **options: Any) -> None:
        self.socket = connect(f"ws://127.0.0.1:{server.port}/v1/realtime", proxy=None, close_timeout=1, **options)
        self.socket.__enter__()
        self.until("session.created")
        if audio_input:
            self.send("session.update", session={"type": "transcription", "audio": {"input": audio_input}})
            self.until("session.updated")

    def __enter__(self) -> "Live":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, kind: str, **fields: object) -> None:
        self.socket.send(json.dumps({"type": kind, **fields}))

    def append(self, audio: bytes, size: int = 3200) -> None:
        for first in range(0, len(audio), size):
            self.send("input_audio_buffer.append", audio=base64.b64encode(audio[first : first + size]).decode())

    def until(self, ending: str) -> list[Event]:
        """Read events up to one whose type ends so. An error that was not awaited is raised."""
        events: list[Event] = []
        while not events or not events[-1]["type"].endswith(ending):
            if events and "error" in events[-1]:
                raise RuntimeError(events[-1]["error"]["message"])
            events.append(json.loads(self.socket.recv(timeout=300)))
        return events

    def transcribe(self, audio: bytes, size: int = 3200) -> str:
        self.append(audio, size)
        self.send("input_audio_buffer.commit")
        events = self.until("completed")
        text: str = events[-1]["transcript"]
        if (told := "".join(event.get("delta", "") for event in events)) != text:
            raise RuntimeError(f"the deltas say {told!r}, but the transcript is {text!r}")
        return text


def by_hand(rate: int) -> Event:
    return {"format": {"type": "audio/pcm", "rate": rate}, "turn_detection": None}


@dataclass
class LiveLoad:
    """Keeps so many clients busy while it lasts. Of their sessions, a fifth stall and a fifth vanish in mid-turn."""

    server: Server
    clips: Sequence[bytes]
    rate: int
    clients: int
    pause: float = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)

    def __enter__(self) -> "LiveLoad":
        with Live(self.server, by_hand(self.rate)) as live:
            self.alone = [live.transcribe(clip) for clip in self.clips]
        self.ending, self.counting = threading.Event(), threading.Lock()
        self.threads = [threading.Thread(target=self.play, args=(Random(seed),)) for seed in range(self.clients)]
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ending.set()
        for thread in self.threads:
            thread.join()

    def play(self, draw: Random) -> None:
        while True:
            kind = draw.choice(["good", "good", "good", "stalled", "vanished"])
            try:
                self.one_session(kind, draw)
            except (RuntimeError, OSError, ConnectionClosed) as error:
                self.wrong.append(f"a {kind} stream: {error}")
            with self.counting:
                self.outcomes[kind] += 1
            if self.ending.is_set():
                return

    def one_session(self, kind: str, draw: Random) -> None:
        number = draw.randrange(len(self.clips))
        with Live(self.server, by_hand(self.rate)) as live:
            time.sleep(draw.uniform(0, self.pause))
            if kind == "good":
                if (text := live.transcribe(self.clips[number], draw.choice([999, 3200, 20_000]))) != self.alone[
                    number
                ]:
                    raise RuntimeError(f"it got {text!r}, not {self.alone[number]!r}")
                return
            live.append(self.clips[number][: draw.randrange(len(self.clips[number]))])
            if kind == "stalled":
                live.socket.socket.sendall(b"\x81\xfe\x10")  # part of a frame's head
                self.ending.wait(draw.uniform(0, 40))
            live.socket.socket.shutdown(socket.SHUT_RDWR)
