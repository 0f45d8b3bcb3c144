"""The stages that time dsengine beside PyTorch, on models with random weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from batch_options import RECURRENT_MODELS
from kit_stage import Stage
from kit_work import FULL_SIZE_MODELS, Work, chosen, engine_report, has_pytorch, torch_reports
from race import Report, difference_in_work, step_time
from results import peak_memory

WARMUP, STEPS = 3, 6
RNN_METHODS = [("--rnn-method", "cudnn"), ("--rnn-method", "steps")]
# How far 16-bit activations may move the first step from that of the plain kernels, which keep them in f32.
TOLERANCES = {"loss": 0.01, "grad_norm": 0.05}
HEADING = [
    "| Work | dsengine, ms | PyTorch, ms | Speed-up | dsengine, MiB | PyTorch, MiB | Share of peak | Target |",
    "|---|--:|--:|--:|--:|--:|--:|---|",
]


@dataclass(frozen=True)
class Target:
    speed_up: float
    in_no_more_memory: bool = False

    def __str__(self) -> str:
        return f"{self.speed_up:g}×" + (" in no more memory" if self.in_no_more_memory else "")

    def is_met(self, ours: Report, theirs: Report) -> bool:
        fits = not self.in_no_more_memory or peak_memory(ours) <= peak_memory(theirs)
        return fits and step_time(theirs) >= self.speed_up * step_time(ours)


def first_step(stage: Stage, work: Work) -> Report | None:
    return engine_report(stage, str(work), work.engine_command(stage.kit, warmup=0, steps=1))


def agreement(stage: Stage) -> None:
    works = [Work(model, "train", ragged=True) for model in FULL_SIZE_MODELS]
    works += [Work("ds2-gru", "train", ragged=True, options=method) for method in RNN_METHODS]
    for work in chosen(stage, works):
        fast = first_step(stage, work)
        plain = first_step(stage, replace(work, options=("--gpu-kernels", "plain")))
        if not fast or not plain:
            continue
        if fast.get("gpu_kernels") == "plain":
            stage.fail(f"{work}: the fast kernels failed their check at start-up, so the plain ones ran")
            continue
        errors = {key: abs(fast[key][0] / plain[key][0] - 1) for key in TOLERANCES}
        figures = [f"{key} {fast[key][0]:.6g} against {plain[key][0]:.6g} ({errors[key]:.2%} off)" for key in errors]
        report = stage.say if all(errors[key] <= most for key, most in TOLERANCES.items()) else stage.fail
        report(f"{work}, fast against plain kernels: {', '.join(figures)}")


def time_pytorch(stage: Stage, works: list[Work], options: list[str]) -> dict[Work, Report]:
    """Return its fastest set-up's report for each work that it could do."""
    rows = [
        (work, [*work.flags(stage.kit, WARMUP, STEPS), *options, "--rnn-layout", layout])
        for work in works
        for layout in (["packed", "padded"] if work.model in RECURRENT_MODELS else ["packed"])
    ]
    best: dict[Work, Report] = {}
    for (work, _), report in zip(rows, torch_reports(stage, [flags for _, flags in rows]), strict=True):
        if "error" in report:
            stage.fail(f"PyTorch, {work}: {report['error']}")
        elif work not in best or step_time(report) < step_time(best[work]):
            best[work] = report
    return best


def table_row(stage: Stage, work: Work, ours: Report | None, theirs: Report | None, target: Target | None) -> str:
    speed_up = verdict = ""
    if ours and theirs:
        speed_up = f"{step_time(theirs) / step_time(ours):.2f}×"
        if difference := difference_in_work(ours, theirs):
            stage.failed, verdict = True, f"FAILED: {difference}"
        elif target:
            is_met = target.is_met(ours, theirs)
            verdict = f"{target}: {'met' if is_met else 'MISSED'}"
            stage.failed |= not is_met and not stage.kit.rehearsing
    name = f"{work}, on PLAIN kernels" if ours and ours.get("gpu_kernels") == "plain" else str(work)
    times = [f"{1000 * step_time(side):.1f}" if side else "" for side in (ours, theirs)]
    memory = [f"{peak_memory(side):,}" if side else "" for side in (ours, theirs)]
    share = f"{ours['share_of_peak']:.0%}" if ours and "share_of_peak" in ours else ""
    return f"| {' | '.join([name, *times, speed_up, *memory, share, verdict])} |"


def race_rows(stage: Stage, works: list[Work], target_of: Callable[[Work], Target | None], *torch_options: str) -> None:
    works = chosen(stage, works)
    ours = {work: engine_report(stage, str(work), work.engine_command(stage.kit, WARMUP, STEPS)) for work in works}
    common = {work: replace(work, options=()) for work in works}
    theirs: dict[Work, Report] = {}
    if has_pytorch():
        theirs = time_pytorch(stage, list(dict.fromkeys(common.values())), list(torch_options))
    else:
        stage.say(f"{stage.kit.python} has no PyTorch, so only dsengine is timed")
    for line in HEADING:
        stage.say(line)
    for work in works:
        stage.say(table_row(stage, work, ours[work], theirs.get(common[work]), target_of(work)))
    for version in {report["torch"] for report in theirs.values()}:
        stage.say(f"PyTorch {version}; each side's fastest step, in {stage.kit.precision} unless a row says otherwise")


def full_size_works() -> list[Work]:
    modes, batches = ("train", "infer"), (False, True)
    return [Work(model, mode, ragged) for mode in modes for model in FULL_SIZE_MODELS for ragged in batches]


def eager(stage: Stage) -> None:
    race_rows(stage, full_size_works(), lambda work: Target(2 if work.ragged else 1.2, in_no_more_memory=True))


def compiled(stage: Stage) -> None:
    race_rows(stage, full_size_works(), lambda _: None, "--compile")


def deepspeech2(stage: Stage) -> None:
    batches = [Work("ds2-gru", "train", True), Work("ds2-gru", "train", False), Work("ds2-gru", "infer", True)]
    works = [replace(work, options=method) for work in batches for method in [(), *RNN_METHODS]]
    works.append(Work("ds2-gru", "train", True, "fp32"))
    race_rows(stage, works, lambda work: Target(1) if work.ragged and not work.options else None)


def other_models(stage: Stage) -> None:
    works = [Work("transformer", "infer", True), Work("transformer", "train", True), Work("eend", "train", False)]
    race_rows(stage, works, lambda _: None)
