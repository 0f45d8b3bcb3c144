#!/usr/bin/env bash
# Runs several CPU ranks, the library and the server under ThreadSanitizer. The build has no CUDA and no MPI, so it
# checks that configuration too.
# Usage: tests/thread_sanitizer.sh [JOBS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=build/tsan
cmake --preset release -B "$build" --log-level=WARNING -DDS_WERROR=ON -DDS_CUDA=OFF -DDS_MPI=OFF \
  -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS=-fsanitize=thread
cmake --build "$build" --parallel "${1:-$(nproc)}" --target rank_tests library_thread_tests dsengine-{train,eval,transcribe,serve}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 tools/gpu_kit/tone_corpus.py "$scratch"

export TSAN_OPTIONS=halt_on_error=1

# GCC 12's runtime cannot start under the wide address randomisation of recent kernels.
sanitized() { setarch "$(uname -m)" -R "$@"; }
ranks=(--devices "cpu:0,cpu:1,cpu:2" --threads 6)

sanitized "$build/tests/rank_tests" --gtest_filter='-*/cuda' --gtest_brief=1
sanitized "$build/bin/dsengine-train" --config tests/fixtures/tones.yaml --train-manifest "$scratch/train.csv" \
  --val-manifest "$scratch/test.csv" --epochs 2 --dropout 0.1 --augment --micro-batches 2 --average-last 2 \
  --save-folder "$scratch/run" "${ranks[@]}"
sanitized "$build/bin/dsengine-eval" --model-path "$scratch/run/model.safetensors" \
  --test-manifest "$scratch/test.csv" "${ranks[@]}"
sanitized "$build/tests/library_thread_tests" --gtest_brief=1
DSENGINE_PROGRAMS=$PWD/$build/bin sanitized env -C tests/tools/python python3 -B -m unittest serve_test.{Load,Guards} serve_live_test.{Load,Guards}
