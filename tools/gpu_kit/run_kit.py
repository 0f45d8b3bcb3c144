"""Checks and times dsengine on this machine's first GPU. A run ends by its deadline, whatever it is asked for.

correctness (the default)
  contracts      the back end's own tests, and what it assumes of CUDA, cuDNN and cuBLAS
  untried        the tests that no GPU has run, those in 16 bits first
  sanitizer      the small tests under compute-sanitizer's four tools
  training       dsengine-train and dsengine-eval on a corpus of tones
  tests          the other tests
speed
  agreement      a full-size step's loss and gradient norm, with fast and with plain kernels
  eager          wav2vec2-base and FastConformer 0.6 B beside PyTorch, against the targets
  ds2-benchmark  DeepSpeech2 with each --rnn-method beside PyTorch
  compiled       the rows of eager beside torch.compile
  benchmark      the Transformer and EEND beside PyTorch
profiles
  kernels        each kernel's time in a step
  ncu            Nsight Compute on the five longest kernels of each training step

PYTHON names the interpreter, which should have PyTorch and transformers (default: python3).
Exit status: 0 if no stage failed, 1 if one did, 2 for wrong usage, 3 if there is no GPU.
"""

import argparse
import os
import shutil
import signal
import sys
import tarfile
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import correctness_stages as correctness
import profile_stages as profiles
import speed_stages as speed
from batch_options import positive_int
from kit_logs import Log, Summary
from kit_process import Process, kill_group
from kit_stage import Kit, Skipped, Stage

PACKED = Path(__file__).resolve().parents[1]
MOST_JOBS = 12
NO_GPU = 3


@dataclass(frozen=True)
class Plan:
    name: str
    run: Callable[[Stage], None]
    share: int  # of its part's time
    log: str


# In each part, what has never run on a GPU comes first.
PARTS = {
    "correctness": [
        Plan("contracts", correctness.contracts, 10, "tests.log"),
        Plan("untried", correctness.untried, 35, "tests.log"),
        Plan("sanitizer", correctness.sanitizer, 36, "sanitizer.log"),
        Plan("training", correctness.training, 7, "training.log"),
        Plan("tests", correctness.tried, 12, "tests.log"),
    ],
    "speed": [
        Plan("agreement", speed.agreement, 14, "speed.log"),
        Plan("eager", speed.eager, 36, "speed.log"),
        Plan("ds2-benchmark", speed.deepspeech2, 18, "speed.log"),
        Plan("compiled", speed.compiled, 27, "speed.log"),
        Plan("benchmark", speed.other_models, 5, "speed.log"),
    ],
    "profiles": [
        Plan("kernels", profiles.kernels, 25, "kernels.log"),
        Plan("ncu", profiles.counters, 75, "ncu.log"),
    ],
}
CHOICES = PARTS | {plan.name: [plan] for plans in PARTS.values() for plan in plans}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "run.sh", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="PART|STAGE")
    add("--results", type=Path, default=Path("results"), metavar="DIR", help="its files grow (default: results)")
    add("--deadline", type=positive_int, default=540, metavar="SECONDS", help="of the whole run (default: 540)")
    add("--only", default="", metavar="TEXT", help="run only the tests and rows that have this in their name")
    add("--precision", choices=["bf16", "fp16"], default="bf16", help="Turing needs fp16 (default: bf16)")
    add("--rehearse", action="store_true", help="put the CPU and tiny batches in the GPU's place, to check the kit")
    args = parser.parse_intermixed_args()
    for name in args.names:
        if name not in CHOICES:
            parser.error(f"there is no part or stage {name!r}")
    return args


def unpack(folder: Path) -> None:
    def extract(archive: Path) -> None:
        with tarfile.open(archive, "r|xz") as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)

    shutil.copytree(PACKED / "scripts", folder / "scripts")
    with ThreadPoolExecutor() as threads:
        list(threads.map(extract, PACKED.glob("*.tar.xz")))


def set_environment(folder: Path) -> None:
    # cuDNN and cuBLAS may be here only as pip packages. Those come first, so that PyTorch and we run on the same ones.
    from_pip = sorted(str(found) for path in sys.path if path for found in Path(path).glob("nvidia/*/lib"))
    if from_pip:
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [*from_pip, os.environ.get("LD_LIBRARY_PATH")]))
    data = {"DSENGINE_FIXTURES": str(folder / "fixtures"), "DSENGINE_REFERENCE": str(folder / "reference")}
    os.environ.update(data, DSENGINE_REQUIRE_GPU="1", PYTHONUNBUFFERED="1")


def has_device(stage: Stage) -> bool:
    """Only a clear refusal counts: after a step that fails otherwise, the tests may still tell why."""
    step = ["--devices", f"{stage.kit.device}:0", "--model", "ds2-small", "--mode", "infer", "--lengths", "8"]
    process = stage.process([stage.kit.program("dsengine-bench"), *step, "--steps", "1"], 30)
    lines = [line for line in process.lines() if line.startswith("device")]
    if "cannot use cuda" in process.last_line:
        stage.kit.summary.write(f"There is no usable GPU here, so nothing was run. {process.last_line}")
        return False
    stage.kit.summary.write("\n".join([*lines, *([f"A first step {process.failure()}"] if process.failure() else [])]))
    return True


def run_stage(plan: Plan, stage: Stage) -> bool:
    """Return whether it passed or was skipped."""
    summary, began = stage.kit.summary, time.monotonic()
    summary.write(f"\n{plan.name}, with up to {max(stage.seconds_left(), 0):.0f} s")
    stage.log.write(f"==== {plan.name}")
    verdict = "passed"
    try:
        plan.run(stage)
    except Skipped as reason:
        verdict = f"skipped: {reason}"
    except Exception as error:  # a mistake in one stage must not cost the others their results
        stage.log.write(traceback.format_exc())
        stage.fail(repr(error))
    summary.write(f"{plan.name}: {'FAILED' if stage.failed else verdict} ({time.monotonic() - began:.0f} s)")
    return not stage.failed


def run_plans(kit: Kit, plans: list[Plan], results: Path, deadline: float) -> bool:
    """Each stage gets its share of the time that is left, so what one saves goes to those after it."""
    passed = True
    for index, plan in enumerate(plans):
        now, share = time.monotonic(), plan.share / sum(later.share for later in plans[index:])
        passed &= run_stage(plan, Stage(kit, Log(results / plan.log), now + share * (deadline - now)))
    return passed


def stop_on_signals(folder: Path) -> None:
    def stop(number: int, _frame: object) -> NoReturn:
        for leader in list(Process.running):
            kill_group(leader)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(128 + number)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def run(args: argparse.Namespace, folder: Path) -> int:
    began = time.monotonic()
    stop_on_signals(folder)
    args.results.mkdir(parents=True, exist_ok=True)
    summary = Summary(args.results / "summary.txt")
    summary.write(f"dsengine GPU kit {(PACKED / 'KIT_VERSION').read_text().strip()}")
    if args.rehearse:
        summary.write("This is a rehearsal on the CPU. It says nothing of any GPU.")
    unpack(folder)
    set_environment(folder)
    device, jobs = "cpu" if args.rehearse else "cuda", min(MOST_JOBS, len(os.sched_getaffinity(0)))
    kit = Kit(folder, summary, sys.executable, device, args.precision, args.only, jobs)
    plans = list(dict.fromkeys(plan for name in args.names or ["correctness"] for plan in CHOICES[name]))
    if not has_device(Stage(kit, Log(args.results / plans[0].log), began + args.deadline)):
        return NO_GPU
    passed = run_plans(kit, plans, args.results, began + args.deadline)
    summary.write(f"\nFinished in {time.monotonic() - began:.0f} s. The logs are in {args.results}.\n")
    return 0 if passed else 1


if __name__ == "__main__":
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="dsengine-kit-") as scratch:
            sys.exit(run(arguments, Path(scratch)))
    except (OSError, tarfile.TarError) as problem:
        sys.exit(f"run.sh: {problem}")
