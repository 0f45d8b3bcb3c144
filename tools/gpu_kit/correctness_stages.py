"""The stages that look for wrong results."""

import re

from gtest_pool import Pool, Suite, list_tests
from kit_stage import Stage

SANITIZER_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
MOST_CER = 5
# Its head and its widths suit the fast kernels.
CONFORMER = (
    "--arch conformer --features log-mel --mel-bands 16 --sample-rate 8000 --hidden-size 64 --num-hidden-layers 1 "
    "--num-attention-heads 1 --intermediate-size 128 --subsampling-conv-channels 8 "
    "--layerdrop 0 --batch-size 4 --lr 0.003"
)


def tried_filter(device: str) -> str:
    """Return the tests whose kernels have passed on a GPU as they are now. Any other, as any new one, is untried."""
    patterns = [f"*{group}*" for group in ["P7CtcLoss", "Conformance.", "Faults.", "OnlyRank."]]
    checks = ["{}MatchesItsDefinition", "P3{}RefusesForeignTensors", "P4{}IgnoresBatchMates", "P5{}Repeats"]
    for op in ["CtcLoss", "Lookahead"]:
        patterns += [f"*.{check.format(size + op)}" for size in ("", "Large") for check in checks]
    return ":".join(f"{pattern}/{device}" for pattern in patterns)


def sixteen_bits_first(tests: list[str]) -> list[list[str]]:
    narrow = [test for test in tests if re.search("16Bits|Fp16|Bf16", test)]
    return [narrow, [test for test in tests if test not in narrow]]


def run_tests(stage: Stage, program: str, gtest_filter: str, processes: int) -> None:
    path = stage.kit.program(program)
    pool, suite = Pool(stage), Suite(program, [path])
    for tests in sixteen_bits_first(list_tests(stage, path, gtest_filter)):
        pool.add(suite, tests, processes)
    pool.run()


def contracts(stage: Stage) -> None:
    stage.require_gpu()
    run_tests(stage, "cuda_contract_tests", "*", stage.kit.jobs)


def untried(stage: Stage) -> None:
    # Twice as many processes as run at once, so that a slow one does not end long after the others.
    run_tests(stage, "device_tests", f"*/{stage.kit.device}:-{tried_filter(stage.kit.device)}", 2 * stage.kit.jobs)


def tried(stage: Stage) -> None:
    run_tests(stage, "device_tests", tried_filter(stage.kit.device), stage.kit.jobs)


def sanitizer(stage: Stage) -> None:
    path, program = stage.nvidia_tool("compute-sanitizer"), stage.kit.program("device_tests")
    suites = []
    for tool in SANITIZER_TOOLS:
        # NVIDIA's own kernels matter where they touch our buffers, but their races and barriers are not ours to check.
        only_ours = ["--kernel-name", "kns=_ZN2ds"] if tool in ("racecheck", "synccheck") else []
        options = ["--tool", tool, "--error-exitcode", "9", "--print-limit", "20", *only_ours]
        suites.append(Suite(tool, [path, *options, program]))
    small = "*In16Bits/cuda:*Definition*/cuda:*CtcLossTakes*/cuda:*AStepOnNan*/cuda:-*Large*:*RandomShapes*"
    pool = Pool(stage)
    for tests in sixteen_bits_first(list_tests(stage, program, small)):
        for suite in suites:
            pool.add(suite, tests, max(1, stage.kit.jobs // 2))
    pool.run()


def train_on_tones(stage: Stage, model: str, precision: str, most_seconds: float) -> None:
    kit = stage.kit
    run, tones = kit.folder / f"run-{model}-{precision}", kit.folder / "tones"
    recipe = CONFORMER.split() if model == "conformer" else ["--config", str(kit.folder / "fixtures/tones.yaml")]
    inputs = [*recipe, "--train-manifest", str(tones / "train.csv")]
    compute = ["--devices", f"{kit.device}:0", "--precision", precision]
    options = [*inputs, *compute, "--epochs", "15", "--threads", "2", "--save-folder", str(run)]
    training = stage.process([kit.program("dsengine-train"), *options], most_seconds)
    if "GPU kernels: plain" in training.output():
        stage.fail(f"{model} in {precision}: the fast kernels failed their check at start-up")
    if training.failure():
        return stage.fail(f"training {model} in {precision}: {training.failure()}")
    scoring = ["--model-path", str(run / "model.safetensors"), "--test-manifest", str(tones / "test.csv"), "--json"]
    for where, options in ((f"{kit.device} in {precision}", compute), ("cpu in fp32", ["--devices", "cpu"])):
        evaluation = stage.process([kit.program("dsengine-eval"), *scoring, *options], most_seconds)
        cer = re.search(r'"cer": ?([0-9.e+-]+)', evaluation.output())
        what = f"{model} trained on {kit.device} in {precision}, decoded on {where}"
        if evaluation.failure() or not cer:
            stage.fail(f"{what}: {evaluation.failure() or 'no CER was printed'}")
        else:
            report = stage.say if float(cer[1]) <= MOST_CER else stage.fail
            report(f"{what}: CER {float(cer[1]):.1f}% on held-out clips (at most {MOST_CER} passes)")


def training(stage: Stage) -> None:
    runs = [("conformer", stage.kit.precision), ("deepspeech2", stage.kit.precision), ("deepspeech2", "fp32")]
    share = stage.seconds_left() / len(runs)
    for model, precision in runs:
        train_on_tones(stage, model, precision, share)
