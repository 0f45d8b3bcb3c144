"""What a stage of the GPU kit is given: the unpacked kit, a log and a deadline."""

import os
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from kit_logs import Log
from kit_process import Process
from race import Report


class Skipped(Exception):
    """The stage cannot run on this host."""


@dataclass
class Kit:
    folder: Path  # unpacked, and removed after the run
    summary: Log
    python: str
    device: str = "cuda"  # "cpu" in a rehearsal
    precision: str = "bf16"
    only: str = ""  # a part of the name of each test or row to run
    jobs: int = 1  # test processes at a time
    reports: dict[tuple[str, ...], Report] = field(default_factory=dict)  # by command, for the stages that follow

    @property
    def rehearsing(self) -> bool:
        return self.device == "cpu"

    def program(self, name: str) -> str:
        return str(self.folder / "bin" / name)


@dataclass
class Stage:
    kit: Kit
    log: Log
    deadline: float  # by time.monotonic()
    failed: bool = False

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def say(self, line: str) -> None:
        self.kit.summary.write(f"  {line}")

    def fail(self, line: str) -> None:
        self.failed = True
        self.say(f"FAILED: {line}")

    def process(self, command: list[str], most_seconds: float = float("inf")) -> Process:
        return Process(command, self.log, min(self.deadline, time.monotonic() + most_seconds))

    def require_gpu(self) -> None:
        if self.kit.rehearsing:
            raise Skipped("this needs a GPU")

    def nvidia_tool(self, name: str) -> str:
        self.require_gpu()
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        found = shutil.which(name) or shutil.which(name, path=toolkit)
        if not found:
            raise Skipped(f"{name} is not installed")
        return found
