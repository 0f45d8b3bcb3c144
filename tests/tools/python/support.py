"""What the tests that play a program's client or server share."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
PROGRAMS = Path(os.environ.get("DSENGINE_PROGRAMS", SOURCE / "build/bin"))
sys.path += [str(SOURCE / "tools/bench"), str(SOURCE / "tools/gpu_kit"), str(PROGRAMS.parent / "python")]


def run(program, *options, **more):
    command = [PROGRAMS / f"dsengine-{program}", *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **more)


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def require(self, present, what):
        if not present and os.environ.get("DSENGINE_REQUIRE_ALL"):
            self.fail(f"CI needs {what}")
        if not present:
            self.skipTest(f"needs {what}")

    def module(self, name):
        """One of tests/requirements.txt."""
        self.require(importlib.util.find_spec(name.partition(".")[0]), f"the package {name}")
        return importlib.import_module(name)
