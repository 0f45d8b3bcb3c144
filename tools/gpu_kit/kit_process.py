"""A command that is logged as it runs, and is ended with all that it started when its time is up."""

import contextlib
import json
import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Generator, Iterator
from subprocess import DEVNULL, PIPE, STDOUT
from typing import ClassVar

from kit_logs import Log
from race import Report

# So that one talkative process cannot fill a log.
MOST_LOGGED_CHARACTERS = 1 << 20


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


class Process:
    running: ClassVar[set[int]] = set()

    def __init__(self, command: list[str], log: Log, deadline: float) -> None:
        self.command = command
        self.log = log
        self.deadline = deadline  # by time.monotonic(); it may be moved while the command runs
        self.status: int | None = None  # stays so unless the command ends by itself
        self.started = False
        self.last_line = ""

    def lines(self) -> Generator[str, None, None]:
        """Run it, and yield each line of both its outputs. Closing the iterator ends it."""
        if time.monotonic() >= self.deadline:
            return
        child = subprocess.Popen(self.command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, start_new_session=True)
        assert child.stdout is not None
        self.running.add(child.pid)
        self.started, began, logged = True, time.monotonic(), 0
        self.log.write(f"[{child.pid}] $ {shlex.join(self.command)}")
        try:
            for line in self.read_lines(child):
                logged += len(line) + 1
                if logged <= MOST_LOGGED_CHARACTERS:
                    self.log.write(f"[{child.pid}] {line}")
                self.last_line = line.strip() or self.last_line
                yield line
        finally:
            kill_group(child.pid)
            # A process that is stuck in the driver may not die at once.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(2)
            self.running.discard(child.pid)
            child.stdout.close()
            ending = "stopped" if self.status is None else f"status {self.status}"
            self.log.write(f"[{child.pid}] {ending} after {time.monotonic() - began:.1f} s")

    def read_lines(self, child: "subprocess.Popen[bytes]") -> Iterator[str]:
        assert child.stdout is not None
        pending = b""
        while self.status is None and time.monotonic() < self.deadline:
            # What it has started may keep the pipe open, so the end of the output is no sign of its own end.
            status = child.poll()
            is_ready = select.select([child.stdout], [], [], 0.1 if status is None else 0)[0]
            more = os.read(child.stdout.fileno(), 1 << 16) if is_ready else b""
            *whole, pending = (pending + more).split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)
            if not more:
                self.status = status
                time.sleep(0.005)
        if pending:
            yield pending.decode(errors="replace")

    def reports(self) -> Iterator[Report]:
        """Run it, and yield those of its lines that are JSON objects."""
        for line in self.lines():
            if line.startswith('{"'):
                with contextlib.suppress(json.JSONDecodeError):
                    yield json.loads(line)

    def output(self) -> str:
        return "\n".join(self.lines())

    def failure(self) -> str:
        """Return what went wrong, or nothing."""
        if self.status is None:
            return "timed out" if self.started else "no time was left"
        return f"ended with status {self.status}: {self.last_line[:300]}" if self.status else ""
