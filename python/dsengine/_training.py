import ctypes
import json
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from ._errors import BadOption, Error
from ._options import FilePath, Option, spelt_out
from ._programs import PREFIX, provide_certificates

_SET_SIGNAL_AT_PARENTS_DEATH = 1


@dataclass(frozen=True)
class Run:
    """`metrics` has a dictionary for each step and each validation."""

    model_path: Path
    report_path: Path
    metrics: list[dict[str, Any]]


class _MetricsFile:
    """A resumed run cuts the file back to its checkpoint and writes the same lines again, so none comes twice."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, 0

    def new_lines(self) -> Iterator[dict[str, Any]]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(max(self.offset - 1, 0))
            if self.offset:
                file.readline()  # the end of the last one, which other hardware may have written at another length
            while (line := file.readline()).endswith(b"\n"):
                self.offset = file.tell()
                yield json.loads(line)


def _relay(log: IO[str], last_lines: deque[str], quiet: bool) -> None:
    for line in log:
        last_lines.append(line)
        if not quiet:
            sys.stderr.write(line)


def train(
    *,
    save_folder: FilePath,
    progress: Callable[[dict[str, Any]], object] | None = None,
    quiet: bool = False,
    **options: Option,
) -> Run:
    """Run dsengine-train, whose options are the keywords: finetune_from="hf:openai/whisper-small", lora_rank=16.

    `progress` gets each new line of the run's metrics.jsonl. Ctrl-C, or an exception in `progress`, saves a checkpoint
    and ends the run, and the same call then resumes it. `quiet` hides the log.
    """
    folder = Path(save_folder)
    words = [f"--{name}={value}" for name, value in spelt_out({**options, "save_folder": folder})]
    metrics = _MetricsFile(folder / "metrics.jsonl")
    deque(metrics.new_lines(), maxlen=0)
    last_lines: deque[str] = deque(maxlen=50)
    provide_certificates()
    # In a process group of its own: a terminal's Ctrl-C and ours would be two, which stop it with no checkpoint.
    with subprocess.Popen(
        [PREFIX / "bin/dsengine-train", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        preexec_fn=partial(ctypes.CDLL(None).prctl, _SET_SIGNAL_AT_PARENTS_DEATH, int(signal.SIGTERM)),
    ) as trainer:
        relay = threading.Thread(target=_relay, args=(trainer.stdout, last_lines, quiet), daemon=True)
        try:
            relay.start()
            is_running = True
            while is_running:
                relay.join(0.2)
                is_running = relay.is_alive()
                for line in metrics.new_lines():
                    if progress:
                        progress(line)
        except BaseException:
            _stop(trainer)
            relay.join()
            raise
    if trainer.returncode:
        cause = "".join(last_lines).partition("dsengine-train: error: ")[2].partition("\n")[0]
        kind = BadOption if trainer.returncode == 2 else Error
        raise kind(cause or f"dsengine-train ended with status {trainer.returncode}")
    return Run(folder / "model.safetensors", folder / "report.html", list(_MetricsFile(metrics.path).new_lines()))


def _stop(trainer: "subprocess.Popen[str]") -> None:
    """A second Ctrl-C does not wait for the checkpoint."""
    try:
        trainer.send_signal(signal.SIGTERM)
        trainer.wait()
    finally:
        trainer.kill()
