#!/usr/bin/env bash
# One stage of the GPU kit, as run.sh starts it: stage.sh STAGE cuda|cpu SCRATCH_DIR PYTHON
# Its output and its files SCRATCH_DIR/STAGE.*.log become the log, and lines that start with "> " go to the summary too.
# Status 77 means that the stage cannot run here.
set -uo pipefail

kit=$(dirname "${BASH_SOURCE[0]}")
stage=$1 device=$2 scratch=$3 python=$4

note() { sed -u 's/^/> /'; }

skip() {
  note <<<"$1"
  exit 77
}

note_test_results() {
  awk '/^\[  PASSED  \]/ { passed += $4 }
       /^\[  SKIPPED \] [0-9]+ test/ { skipped += $4 }
       /^\[  FAILED  \].* ms\)$/ { sub(/,$/, "", $4); print "failed: " $4; failed++ }
       END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' "$@" | note
}

wait_for_all() {
  local pid status=0
  for pid in "$@"; do wait "$pid" || status=1; done
  return "$status"
}

# A filter for the tests that have passed on a GPU (docs/back-ends.md). Any other test, and so any new one, is untried.
tried_tests() {
  local op patterns=(TinyDeepSpeech2 LargeDeepSpeech2 .DeepSpeech2 P7BiRnn P7CtcLoss Conformance. Faults. OnlyRank.)
  for op in {,Large}{BatchNorm,Conv2d,CtcLoss,Dropout,Gru,Hardtanh,LogSoftmax,Lookahead,Lstm,TanhRnn,TransposeRows}; do
    patterns+=(".${op}Matches" ".P3${op}Refuses" ".P4${op}Ignores" ".P5${op}Repeats")
  done
  printf "*%s*/$device\n" "${patterns[@]}" | paste -sd:
}

# Several processes, so that a CUDA error, which spoils its whole process, takes few other tests with it.
run_tests_matching() {
  local shard shards pids=() status
  shards=$(($(nproc) < 8 ? $(nproc) : 8))
  for ((shard = 0; shard < shards; shard++)); do
    GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard "$kit/bin/device_tests" --gtest_filter="$1" \
      &>"$scratch/$stage.$shard.log" &
    pids+=($!)
  done
  wait_for_all "${pids[@]}"
  status=$?
  note_test_results "$scratch/$stage".*.log
  return "$status"
}

stage_untried() { run_tests_matching "*/$device:-$(tried_tests)"; }

stage_tests() { run_tests_matching "$(tried_tests)"; }

stage_contracts() {
  [[ $device == cuda ]] || skip "these need a GPU"
  local status
  "$kit/bin/cuda_contract_tests" &>"$scratch/contracts.all.log"
  status=$?
  note_test_results "$scratch/contracts.all.log"
  return "$status"
}

stage_sanitizer() {
  [[ $device == cuda ]] || skip "this needs a GPU"
  local sanitizer tool only_ours pids=() status
  sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) ||
    skip "compute-sanitizer is not installed"
  for tool in memcheck racecheck synccheck initcheck; do
    # NVIDIA's own kernels matter where they touch our buffers, but their races and barriers are not ours to check.
    only_ours=()
    [[ $tool != racecheck && $tool != synccheck ]] || only_ours=(--kernel-name kns=_ZN2ds)
    "$sanitizer" --tool "$tool" --error-exitcode 9 --print-limit 20 "${only_ours[@]}" "$kit/bin/device_tests" \
      --gtest_filter='*Definition*/cuda:*CtcLossTakes*/cuda:*AStepOnNan*/cuda:-*Large*:*RandomShapes*' \
      &>"$scratch/sanitizer.$tool.log" &
    pids+=($!)
  done
  wait_for_all "${pids[@]}"
  status=$?
  (cd "$scratch" && grep -E 'SUMMARY|not supported|^\[  (PASSED|FAILED)  \] [0-9]' sanitizer.*.log) | note
  return "$status"
}

stage_training() {
  local on cer
  "$kit/bin/dsengine-train" --config "$kit/fixtures/tones.yaml" --train-manifest "$kit/tones/train.csv" \
    --epochs 15 --save-folder "$scratch/model" --devices "$device" --threads 2 || return
  for on in "$device" cpu; do
    "$kit/bin/dsengine-eval" --model-path "$scratch/model/model.safetensors" --test-manifest "$kit/tones/test.csv" \
      --json --devices "$on" >"$scratch/scores.json" || return
    cer=$(grep -m1 -oE '"cer": ?[0-9.e+-]+' "$scratch/scores.json" | sed -n '1s/.*: *//p')
    note <<<"trained on $device, decoded on $on: CER $cer% on held-out clips (at most 5 passes)"
    awk -v cer="$cer" 'BEGIN { exit !(cer != "" && cer <= 5) }' || return
  done
}

require_pytorch() {
  "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))' || skip "$python has no PyTorch"
}

compare() {
  "$python" "$kit/bench/compare.py" --bench "$kit/bin/dsengine-bench" --device "$device" --rounds 1 --warmup 3 \
    --steps 8 "$@" | note
}

large_batch=(--batch 32 --min-seconds 2 --max-seconds 15)

# A start of PyTorch takes up to 24 s of a time limit. A DeepSpeech2 row needs two, and any other row one.
stage_benchmark() {
  require_pytorch
  if [[ $device != cuda ]]; then
    compare --models ds2-small --lengths 50,30 --warmup 1 --steps 1 --torch-setup stock-padded
    return
  fi
  local status=0
  compare --models transformer eend || status=1
  compare --models transformer ds2-gru "${large_batch[@]}" --precision bf16 || status=1
  compare --models transformer "${large_batch[@]}" || status=1
  compare --models transformer --modes infer || status=1
  return "$status"
}

stage_ds2_benchmark() {
  [[ $device == cuda ]] || skip "this needs a GPU"
  require_pytorch
  local status=0
  compare --models ds2-gru ds2-lstm ds2-small || status=1
  compare --models ds2-gru "${large_batch[@]}" || status=1
  compare --models ds2-gru --modes infer || status=1
  return "$status"
}

"stage_${stage//-/_}"
