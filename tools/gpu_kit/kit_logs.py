"""The files that a run leaves. Each line is written at once, so a run that is killed keeps all that it has found."""

import threading
from pathlib import Path

# Some hosts return no file above 16 MiB.
MOST_LOG_BYTES = 15 << 20


class Log:
    """A file that grows with each run, and that threads may share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.Lock()

    def write(self, line: str) -> None:
        with self.lock, self.path.open("ab") as file:
            room = MOST_LOG_BYTES - file.tell()
            text = f"{line}\n".encode(errors="replace")
            if room > 0:
                file.write(text if len(text) < room else text[:room] + b"\nThis log is full.\n")


class Summary(Log):
    def write(self, line: str) -> None:
        super().write(line)
        with self.lock:
            print(line, flush=True)
