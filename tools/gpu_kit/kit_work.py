"""The steps that the kit times, and how each side is asked for them."""

import importlib.util
import shlex
from dataclasses import dataclass

from batch_options import evenly_spaced
from kit_stage import Kit, Skipped, Stage
from race import Report

FULL_SIZE_MODELS = ["wav2vec2-base", "fastconformer", "parakeet-tdt", "whisper-small"]
# No step of ours, with its start, should come near this. One that hangs then leaves the others their time.
MOST_ENGINE_S = 60


@dataclass(frozen=True)
class Work:
    """One step on 32 clips, which are all of 15 s or else from 2 to 15 s."""

    model: str
    mode: str
    ragged: bool
    precision: str = ""  # if it is not the kit's
    options: tuple[str, ...] = ()  # of dsengine alone

    def __str__(self) -> str:
        words = [self.model, self.mode, "ragged" if self.ragged else "equal", self.precision, *self.options]
        return " ".join(filter(None, words))

    def flags(self, kit: Kit, warmup: int, steps: int) -> list[str]:
        """Return the options that both sides take."""
        model, (count, shortest, longest) = self.model, (32, 200, 1500)
        if kit.rehearsing:
            model = {"fastconformer": "conformer", "ds2-gru": "ds2-small"}.get(model, model)
            model = {"whisper-small": "whisper-base", "parakeet-tdt": "transducer"}.get(model, model)
            count, shortest, longest, warmup, steps = 1 if model == "whisper-base" else 2, 24, 32, min(warmup, 1), 1
        elif model == "eend":
            shortest, longest = 100, 500  # its frames are of 100 ms
        lengths = ",".join(map(str, evenly_spaced(count, shortest if self.ragged else longest, longest)))
        batch = ["--model", model, "--mode", self.mode, "--lengths", lengths]
        return [*batch, "--precision", self.precision or kit.precision, "--warmup", str(warmup), "--steps", str(steps)]

    def engine_command(self, kit: Kit, warmup: int, steps: int) -> list[str]:
        devices = ["--devices", f"{kit.device}:0"]
        return [kit.program("dsengine-bench"), *devices, *self.flags(kit, warmup, steps), *self.options]


def chosen(stage: Stage, works: list[Work]) -> list[Work]:
    works = [work for work in works if stage.kit.only in str(work)]
    if not works:
        raise Skipped("it has no such row")
    return works


def engine_report(stage: Stage, what: str, command: list[str]) -> Report | None:
    """Return dsengine-bench's report, or fail the stage. A command runs once, however many stages want it."""
    known = stage.kit.reports
    if tuple(command) not in known:
        process = stage.process(command, MOST_ENGINE_S)
        reports = list(process.reports())
        if process.failure() or not reports:
            stage.fail(f"dsengine, {what}: {process.failure() or 'it printed no report'}")
            return None
        known[tuple(command)] = reports[-1]
    return known[tuple(command)]


def has_pytorch() -> bool:
    return importlib.util.find_spec("torch") is not None


def torch_reports(stage: Stage, rows: list[list[str]]) -> list[Report]:
    """Return a report for each list of torch_baseline.py's options. One that failed has only an "error".

    PyTorch takes up to 24 s to start, so the rows share a process until one of them ends it.
    """
    kit = stage.kit
    reports: list[Report] = []
    while rest := rows[len(reports) :]:
        arguments = [shlex.join(["--device", kit.device, *row]) for row in rest]
        process = stage.process([kit.python, str(kit.folder / "scripts/torch_rows.py"), *arguments])
        reports += [report["row"] for report in process.reports() if "row" in report]
        if len(reports) < len(rows):
            reports.append({"error": process.failure() or "it printed no report"})
    return reports
