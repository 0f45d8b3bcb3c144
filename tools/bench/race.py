"""Runs dsengine and its rivals in turn, and keeps each side's best time."""

import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from typing import Any

Report = dict[str, Any]


class BenchmarkError(Exception):
    """One side gave no usable result."""


def peak_rss_mib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def step_time(report: Report) -> float:
    return float(report["step_s_min"])


def difference_in_work(ours: Report, theirs: Report) -> str:
    """Return nothing if the two reports are of the same work."""
    for key in ("parameters", "lengths", "values"):
        if key in theirs and ours[key] != theirs[key]:
            return f"the two sides differ in {key}: {ours[key]} against {theirs[key]}"
    return ""


@dataclass(frozen=True)
class Contender:
    """A command that takes --steps and prints a line of JSON."""

    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def run(self, steps: int) -> Report:
        output, _ = self.finish([*self.command, "--steps", str(steps)])
        report: Report = json.loads(output.splitlines()[-1])
        return report

    def finish(self, command: list[str]) -> tuple[str, int]:
        """Return the standard output, and the peak resident MiB of the largest process."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            process = subprocess.Popen(command, env=self.environment, stdout=out, stderr=err)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if process.returncode != 0:
                raise BenchmarkError(f"{shlex.join(command)} ended with status {process.returncode}:\n{err.read()}")
            return out.read(), usage.ru_maxrss >> 10


def best_transcribers(sides: list[Contender], rounds: int) -> dict[str, Report]:
    """Return each side's fastest report. They take turns."""
    best: dict[str, Report] = {}
    for side in sides * rounds:
        report = side.run(1)
        words = len(" ".join(report["texts"]).split())
        print(f"{side.name}: {step_time(report):.2f} s for {words} words", file=sys.stderr)
        best[side.name] = min(best.get(side.name, report), report, key=step_time)
    return best


class WholeProgram(Contender):
    """A command that takes --save-folder, and is timed from its start to its exit."""

    def run(self, steps: int) -> Report:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            _, memory = self.finish([*self.command, "--save-folder", folder])
            return {"step_s_min": time.perf_counter() - start, "peak_rss_mib": memory}


@dataclass(frozen=True)
class Case:
    """The same work for dsengine and for each set-up of a rival."""

    group: str
    name: str
    engine: Contender
    rivals: list[Contender]
    most_rounds: int = sys.maxsize


@dataclass(frozen=True)
class Outcome:
    case: Case
    ours: Report
    theirs: Report
    rival: str  # its fastest set-up

    @property
    def speed_up(self) -> float:
        return step_time(self.theirs) / step_time(self.ours)


def timed(case: Case, contender: Contender, steps: int) -> Report:
    report = contender.run(steps)
    print(f"{case.group}, {case.name}, {contender.name}: {step_time(report):.4f} s", file=sys.stderr)
    return report


def try_each(case: Case, rivals: list[Contender], steps: int) -> list[tuple[Report, Contender]]:
    """Return the report of each set-up that works. There must be one."""
    trials = []
    for rival in rivals:
        try:
            trials.append((timed(case, rival, steps), rival))
        except BenchmarkError as error:
            print(f"compare.py: leaving out {rival.name}: {error}", file=sys.stderr)
    if not trials:
        raise BenchmarkError(f"no rival could run {case.name}")
    return trials


def race(case: Case, rounds: int, steps: int) -> Outcome:
    """Try every set-up in the first round, the two fastest in the second, and then only the fastest."""
    ours: list[Report] = []
    theirs: list[tuple[Report, Contender]] = []
    rivals = case.rivals
    for turn in range(min(rounds, case.most_rounds)):
        ours.append(timed(case, case.engine, steps))
        trials = sorted(try_each(case, rivals, steps), key=lambda trial: step_time(trial[0]))
        theirs += trials
        rivals = [rival for _, rival in trials[: 2 if turn == 0 else 1]]
    best, rival = min(theirs, key=lambda trial: step_time(trial[0]))
    if difference := difference_in_work(ours[0], best):
        raise BenchmarkError(difference)
    return Outcome(case, min(ours, key=step_time), best, rival.name)
