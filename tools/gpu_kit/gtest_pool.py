"""Runs GoogleTest tests in several processes, so that one that fails, crashes or hangs costs no other its result."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from kit_stage import Skipped, Stage

EVENT = re.compile(r"\[ +(RUN|OK|SKIPPED|FAILED) +\] ([\w./]+)")
# All of compute-sanitizer's lines start so. A finding is any but its banner, its summary and those that are indented.
FINDING = re.compile(r"========= (?!COMPUTE-SANITIZER|\w+ SUMMARY)(\S.*)")
# A test may take this long, or half of its stage's time.
LEAST_PATIENCE_S = 45.0
MOST_FAILURES_NAMED = 30


@dataclass
class Suite:
    """A way to run tests, and what has become of them."""

    name: str
    command: list[str]
    planned: int = 0
    outcomes: dict[str, str] = field(default_factory=dict)

    def tally(self) -> str:
        outcomes = list(self.outcomes.values())
        counts = [f"{outcomes.count(kind)} {kind}" for kind in ("passed", "failed", "skipped")]
        return f"{self.name}: {', '.join(counts)}, {self.planned - len(outcomes)} not run"


def list_tests(stage: Stage, program: str, gtest_filter: str) -> list[str]:
    process = stage.process([program, "--gtest_list_tests", f"--gtest_filter={gtest_filter}"], 30)
    names, suite = [], ""
    for line in process.lines():
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    if process.failure():
        stage.fail(f"listing the tests: {process.failure()}")
    return [name for name in names if stage.kit.only in name]


class Pool:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.batches: list[tuple[Suite, list[str]]] = []
        self.patience = max(LEAST_PATIENCE_S, stage.seconds_left() / 2)
        self.failures: list[str] = []
        self.refusal = ""

    def add(self, suite: Suite, tests: list[str], processes: int) -> None:
        """Queue the tests behind those added before."""
        suite.planned += len(tests)
        self.batches += [(suite, tests[first::processes]) for first in range(min(processes, len(tests)))]

    def run(self) -> None:
        if not self.batches and not self.stage.failed:
            raise Skipped("it has no such test")
        with ThreadPoolExecutor(self.stage.kit.jobs) as threads:
            list(threads.map(lambda batch: self.run_batch(*batch), self.batches))
        if self.refusal:
            raise Skipped(self.refusal)
        if len(self.failures) > MOST_FAILURES_NAMED:
            self.stage.say(
                f"{len(self.failures) - MOST_FAILURES_NAMED} more failures are in {self.stage.log.path.name}"
            )
        for suite in {suite.name: suite for suite, _ in self.batches}.values():
            if len(suite.outcomes) < suite.planned:
                self.stage.fail(suite.tally())
            else:
                self.stage.say(suite.tally())

    def fail(self, suite: Suite, test: str, how: str) -> None:
        if test:
            suite.outcomes[test] = "failed"
        line = f"{suite.name}: {test or 'outside any test'}: {how}"
        self.failures.append(line)
        self.stage.log.write(f"FAILED: {line}")
        if len(self.failures) <= MOST_FAILURES_NAMED:
            self.stage.fail(line)

    def run_batch(self, suite: Suite, tests: list[str]) -> None:
        while tests and not self.refusal:
            self.run_until_failure(suite, tests)
            rest = [test for test in tests if test not in suite.outcomes]
            tests = rest if len(rest) < len(tests) else []

    def run_until_failure(self, suite: Suite, tests: list[str]) -> None:
        """A CUDA error spoils its whole process, so no test follows a failed one there."""
        stage = self.stage
        process = stage.process(
            [*suite.command, "--gtest_color=no", f"--gtest_filter={':'.join(tests)}"], self.patience
        )
        latest, is_running, has_findings = "", False, False
        with contextlib.closing(process.lines()) as lines:
            for line in lines:
                if finding := FINDING.search(line):
                    if "Device not supported" in line:
                        self.refusal = f"compute-sanitizer says: {finding[1]}"
                        return
                    if suite.outcomes.get(latest) != "failed":
                        self.fail(suite, latest, finding[1][:200])
                    has_findings = True
                elif (event := EVENT.search(line)) and event[2] in tests:
                    if event[1] == "RUN":
                        latest, is_running = event[2], True
                        process.deadline = min(stage.deadline, time.monotonic() + self.patience)
                    elif event[1] == "FAILED":
                        return self.fail(suite, latest, "a check failed")
                    elif is_running:
                        is_running = False
                        suite.outcomes.setdefault(latest, "passed" if event[1] == "OK" else "skipped")
        if is_running:
            self.fail(suite, latest, process.failure() or "the process left in the middle")
        elif process.started and process.failure() and not has_findings:
            self.fail(suite, "", process.failure())
