"""The stages that show where a step's time goes."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from kit_stage import Skipped, Stage
from kit_work import FULL_SIZE_MODELS, Work, chosen, engine_report

TIMED_STEP = "timed step"  # as dsengine-bench calls it in a trace and in NVTX
TRAINING_STEPS = [Work(model, "train", ragged=False) for model in FULL_SIZE_MODELS]
KERNELS_SHOWN, KERNELS_PROFILED, LAUNCHES_SHOWN = 8, 5, 3
NCU_SECTIONS = [
    "SpeedOfLight",
    "ComputeWorkloadAnalysis",
    "MemoryWorkloadAnalysis",
    "Occupancy",
    "LaunchStats",
    "WarpStateStats",
]
NCU_LAUNCH = re.compile(r"^  (\S.*) \([\d, ]+\)x\([\d, ]+\), Context", re.MULTILINE)


@dataclass(frozen=True)
class KernelTime:
    name: str
    calls: int
    milliseconds: float


def times_in_last_step(trace: Path) -> list[KernelTime]:
    """Return the longest first. The earlier steps, which load kernels and grow the pools, would blur them."""
    events = json.loads(trace.read_text())["traceEvents"]
    gpus = {event["tid"] for event in events if event["name"] == "thread_name" and "cuda" in event["args"]["name"]}
    spans = [event for event in events if event["ph"] == "X"]
    step = max((s for s in spans if s["name"] == TIMED_STEP and s["tid"] not in gpus), key=lambda span: span["ts"])
    calls: Counter[str] = Counter()
    microseconds: Counter[str] = Counter()
    for span in spans:
        if span["tid"] in (gpus or {step["tid"]}) and span["ts"] >= step["ts"] and span["name"] != TIMED_STEP:
            calls[span["name"]] += 1
            microseconds[span["name"]] += span["dur"]
    return [KernelTime(name, calls[name], time / 1000) for name, time in microseconds.most_common()]


def kernel_times(stage: Stage, work: Work) -> list[KernelTime]:
    trace = stage.kit.folder / f"{work}.json"
    command = [*work.engine_command(stage.kit, warmup=2, steps=1), f"--profile={trace}"]
    return times_in_last_step(trace) if engine_report(stage, str(work), command) else []


def kernels(stage: Stage) -> None:
    inference = [Work(model, "infer", ragged=False) for model in FULL_SIZE_MODELS]
    for work in chosen(stage, [*TRAINING_STEPS, *inference, Work("ds2-gru", "train", ragged=True)]):
        times = kernel_times(stage, work)
        total = sum(time.milliseconds for time in times)
        lines = [f"{work}: {total:.1f} ms in kernels"] if times else []
        lines += [
            f"  {t.name:<28}{t.calls:>6} calls{t.milliseconds:>9.2f} ms{t.milliseconds / total:>7.1%}" for t in times
        ]
        stage.log.write("\n".join(lines))
        for line in lines[: 1 + KERNELS_SHOWN]:
            stage.say(line)


def describe_launches(details: str) -> list[str]:
    """Return a line for each launch on ncu's page of details, the longest first."""

    def metric(text: str, name: str, unit: str) -> float:
        found = re.search(rf"^ +{re.escape(name)} +{unit} +([\d,.]+)", text, re.MULTILINE)
        return float(found[1].replace(",", "")) if found else 0

    parts = NCU_LAUNCH.split(details)
    launches = []
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        microseconds = metric(text, "Duration", "ns(?:econd)?") / 1000
        shares = {"compute": "Compute (SM) Throughput", "DRAM": "DRAM Throughput", "occupancy": "Achieved Occupancy"}
        figures = ", ".join(f"{word} {metric(text, full, '%'):.0f}%" for word, full in shares.items())
        launches.append((microseconds, f"{name[:50]}: {microseconds:.0f} us, {figures}"))
    return [line for _, line in sorted(launches, reverse=True)]


def ncu_command(ncu: str, kernel: str) -> list[str]:
    """A kernel of ours is an NVTX range, which may hold several launches. Each shape of launch is profiled once."""
    launches = ["--nvtx", "--nvtx-include", f"{TIMED_STEP}/*/{kernel}", "--filter-mode", "per-launch-config"]
    sections = [word for section in NCU_SECTIONS for word in ("--section", section)]
    page = ["--page", "details", "--print-units", "base", "--print-kernel-base", "function"]
    return [ncu, "--clock-control", "none", *launches, "--launch-count", "1", *sections, *page]


def counters(stage: Stage) -> None:
    ncu = stage.nvidia_tool("ncu")
    top = {work: kernel_times(stage, work)[:KERNELS_PROFILED] for work in chosen(stage, TRAINING_STEPS)}
    queue = [(work, top[work][rank].name) for rank in range(KERNELS_PROFILED) for work in top if rank < len(top[work])]
    # ncu prints only at its end, so each kernel has a process and a time limit of its own.
    for done, (work, kernel) in enumerate(queue):
        bench = [*work.engine_command(stage.kit, warmup=0, steps=1), "--profile=/dev/null"]
        process = stage.process([*ncu_command(ncu, kernel), *bench], stage.seconds_left() / min(3, len(queue) - done))
        output = process.output()
        if refusal := re.search(r"^==ERROR== .*(ERR_NVGPUCTRPERM|Failed to initialize the profiler).*", output, re.M):
            raise Skipped(f"ncu cannot read this GPU's counters: {refusal[0][:200]}")
        launches = describe_launches(output)
        if process.failure() or not launches:
            stage.fail(f"{work}, {kernel}: {process.failure() or 'ncu profiled no launch'}")
        if launches:
            stage.say(f"{work}, {kernel}:")
        for line in launches[:LAUNCHES_SHOWN]:
            stage.say(f"  {line}")
