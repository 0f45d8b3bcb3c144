"""The GPU kit's stages, with programs that fail, crash and hang. gpu_kit_test.sh names an unpacked kit."""

import contextlib
import io
import os
import sys
import tempfile
import time
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[3] / "tools"
sys.path += [str(TOOLS / "gpu_kit"), str(TOOLS / "bench")]

import correctness_stages  # noqa: E402
import run_kit  # noqa: E402
from gtest_pool import Pool, Suite, list_tests  # noqa: E402
from kit_logs import Log, Summary  # noqa: E402
from kit_stage import Kit, Stage  # noqa: E402

# It acts as a GoogleTest program whose tests do what they are named for.
PRETEND_TESTS = """
import sys, time
for test in sys.argv[-1].removeprefix("--gtest_filter=").split(":"):
    print(f"[ RUN      ] {test}", flush=True)
    if test == "A.Crashes":
        sys.exit(134)
    if test == "A.Hangs":
        time.sleep(60)
    if test == "A.Races":
        print("========= Error: Race reported between two accesses")
    print(f"[  FAILED  ] {test}" if test == "A.Fails" else f"[       OK ] {test}", flush=True)
"""


class Stages(unittest.TestCase):
    def setUp(self):
        self.results = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.printed = self.enterContext(contextlib.redirect_stdout(io.StringIO()))
        summary = Summary(self.results / "summary.txt")
        self.kit = Kit(Path(os.environ["DSENGINE_KIT"]), summary, sys.executable, device="cpu")

    def stage(self):
        return Stage(self.kit, Log(self.results / "tests.log"), time.monotonic() + 30)

    def test_each_test_is_tried_or_untried_and_new_ones_are_untried(self):
        def listed(pattern):
            return list_tests(self.stage(), self.kit.program("device_tests"), pattern)

        tried = listed(correctness_stages.tried_filter("cpu"))
        untried = listed(f"*/cpu:-{correctness_stages.tried_filter('cpu')}")
        self.assertCountEqual(tried + untried, listed("*/cpu"))
        self.assertIn("OnEachDevice.CtcLossMatchesItsDefinition/cpu", tried)
        self.assertIn("OnEachDevice.GruSideBySideMatchesItsDefinition/cpu", untried)

    def test_a_bad_test_is_named_and_costs_no_other_its_result(self):
        stage, suite = self.stage(), Suite("pretend", [sys.executable, "-c", PRETEND_TESTS])
        pool = Pool(stage)
        pool.patience = 2
        pool.add(suite, ["A.Fails", "A.First", "A.Crashes", "A.Hangs", "A.Races", "A.Last"], 1)
        pool.run()
        self.assertTrue(stage.failed)
        for line in ("A.Fails: a check failed", "A.Crashes: ended with status 134", "A.Hangs: timed out"):
            self.assertIn(line, self.printed.getvalue())
        self.assertIn("A.Races: Error: Race reported", self.printed.getvalue())
        self.assertIn("pretend: 2 passed, 4 failed, 0 skipped, 0 not run", self.printed.getvalue())

    def test_stages_that_hang_or_throw_leave_the_next_one_its_share_of_the_time(self):
        def hang(stage):
            process = stage.process(["sh", "-c", "echo so far; sleep 60 & sleep 60"])
            process.output()
            stage.fail(process.failure())

        def throw(stage):
            raise ValueError("a mistake")

        left = []
        stages = [hang, throw, lambda stage: left.append(stage.seconds_left())]
        plans = [run_kit.Plan(f"stage {i}", run, 1, "tests.log") for i, run in enumerate(stages)]
        self.assertFalse(run_kit.run_plans(self.kit, plans, self.results, time.monotonic() + 6))
        self.assertGreater(left[0], 0)
        for line in ("FAILED: timed out", "stage 1: FAILED", "stage 2: passed"):
            self.assertIn(line, self.printed.getvalue())
        self.assertIn("so far", (self.results / "tests.log").read_text())

    def test_all_parts_together_leave_at_most_eight_files(self):
        self.assertLess(len({plan.log for plans in run_kit.PARTS.values() for plan in plans}), 8)


if __name__ == "__main__":
    unittest.main()
