#!/usr/bin/env bash
# Checks dsengine on this machine's first GPU. It runs from a folder that tools/gpu_kit/pack.sh made.
set -uo pipefail

usage() {
  cat <<'TEXT'
Usage: run.sh [--results DIR] [--rehearse] [STAGE...]

Stages, in their default order, which puts first what has never run on a GPU:
  untried        the tests of ops, optimisers and models that no GPU has run
  contracts      the back end's own tests, and what it assumes of CUDA, cuDNN and cuBLAS
  sanitizer      the small tests under compute-sanitizer's four tools
  benchmark      the Transformer, EEND and bf16 beside PyTorch
  tests          the other tests
  training       dsengine-train and dsengine-eval on a corpus of tones
Only when named:
  ds2-benchmark  DeepSpeech2 in fp32 beside PyTorch

A run ends within 600 s, whichever stages are named.

--results DIR  where summary.txt and a log for each stage go (default: results)
--rehearse     puts the CPU in the GPU's place, to check the kit itself
PYTHON names an interpreter that has PyTorch (default: python3).
Exit status: 0 if no stage failed, 1 if one did, 2 for wrong usage, 3 if there is no GPU.
TEXT
}

kit=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python=${PYTHON:-python3}
default_stages=(untried contracts sanitizer benchmark tests training)
declare -A limit_s=([untried]=110 [contracts]=40 [sanitizer]=100 [benchmark]=170 [tests]=60 [training]=30
  [ds2-benchmark]=240)
# The default stages fit even if all time out. The deadline cuts short a longer list, or one that a slow host began late.
deadline_s=590
grace_s=3

# within SECONDS COMMAND...
within() { timeout --kill-after "$grace_s" "$@"; }

# cuDNN and cuBLAS may be here only as pip packages. Those come first, so that PyTorch and we run on the same ones.
use_pip_libraries() {
  local folders
  folders=$(within 10 "$python" -c 'import glob, sys
print(":".join(sorted(f for p in sys.path if p for f in glob.glob(p + "/nvidia/*/lib"))))' 2>/dev/null)
  [[ -z $folders ]] || export LD_LIBRARY_PATH=$folders${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

say() { printf '%s\n' "$1" | tee -a "$results/summary.txt"; }

require_device() {
  local answer
  answer=$(within 30 "$kit/bin/dsengine-bench" --devices "$device:0" --model ds2-small --mode infer --lengths 8 \
    --steps 1 2>&1 >/dev/null)
  if [[ $answer == *"cannot use cuda"* ]]; then
    say "There is no usable GPU here, so nothing was run. $answer"
    exit 3
  fi
  say "$answer"
}

# A stage runs in a process of its own, so that a timeout ends all that it started.
run_stage() {
  local stage=$1 started=$SECONDS log=$results/$1.log limit=${limit_s[$1]} verdict part
  ((started + limit <= deadline_s)) || limit=$((deadline_s - started))
  say ""
  if ((limit <= 0)); then
    say "$stage: FAILED: no time was left for it"
    return 1
  fi
  within "$limit" "$kit/stage.sh" "$stage" "$device" "$scratch" "$python" &>"$log"
  case $? in
    0) verdict=passed ;;
    77) verdict=skipped ;;
    124 | 137) verdict="FAILED: timed out" ;;
    *) verdict=FAILED ;;
  esac
  for part in "$scratch/$stage".*.log; do
    [[ ! -e $part ]] || { echo "==== ${part##*/}" && cat "$part"; } >>"$log"
  done
  say "$stage: $verdict ($((SECONDS - started)) s)"
  say "$(sed -n 's/^> /  /p' "$log")"
  [[ $verdict != FAILED* ]]
}

results=results
device=cuda
stages=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit 0 ;;
    --rehearse) device=cpu ;;
    --results) (($# > 1)) || { usage >&2 && exit 2; }; results=$2 && shift ;;
    *) [[ -n $1 && -n ${limit_s[$1]:-} ]] || { usage >&2 && exit 2; }; stages+=("$1") ;;
  esac
  shift
done
((${#stages[@]} > 0)) || stages=("${default_stages[@]}")
if [[ ! -e $kit/KIT_VERSION ]]; then
  echo "run.sh: this is not a packed kit. Make one with tools/gpu_kit/pack.sh." >&2
  exit 2
fi

if [[ ! -d $kit/bin ]]; then
  tar -C "$kit" -xJf "$kit/programs.tar.xz" 2>/dev/null || "$python" -m tarfile -e "$kit/programs.tar.xz" "$kit" || {
    echo "run.sh: cannot unpack programs.tar.xz in $kit. That takes xz or Python, and a writable folder." >&2
    exit 1
  }
fi

mkdir -p "$results" && : >"$results/summary.txt" || exit 1
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
export DSENGINE_FIXTURES=$kit/fixtures DSENGINE_REFERENCE=$kit/reference DSENGINE_REQUIRE_GPU=1 PYTHONUNBUFFERED=1
use_pip_libraries

say "dsengine GPU kit $(cat "$kit/KIT_VERSION")"
[[ $device == cuda ]] || say "This is a rehearsal on the CPU. It says nothing of any GPU."
require_device
status=0
for stage in "${stages[@]}"; do run_stage "$stage" || status=1; done
say ""
say "Finished in $SECONDS s. The logs are in $results."
exit "$status"
