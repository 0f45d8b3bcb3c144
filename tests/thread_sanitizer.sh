#!/usr/bin/env bash
# Runs several CPU ranks, the library and the server under ThreadSanitizer. The build has no CUDA and no MPI, so it
# checks that configuration too. It is Clang's, which takes half of GCC's time.
# Usage: tests/thread_sanitizer.sh [JOBS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=build/tsan
tools/install_packages.sh sanitizers
cmake --preset release -B "$build" --log-level=WARNING -DDS_WERROR=ON -DDS_CUDA=OFF -DDS_MPI=OFF \
  -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS=-fsanitize=thread
cmake --build "$build" --parallel "${1:-$(nproc)}" --target rank_tests library_thread_tests dsengine-{train,eval,transcribe,serve}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 tools/gpu_kit/tone_corpus.py "$scratch"

export TSAN_OPTIONS=halt_on_error=1

ranks=(--devices "cpu:0,cpu:1,cpu:2" --threads 6)

"$build/tests/rank_tests" --gtest_filter='-*/cuda' --gtest_brief=1
"$build/bin/dsengine-train" --config tests/fixtures/tones.yaml --train-manifest "$scratch/train.csv" \
  --val-manifest "$scratch/test.csv" --epochs 2 --dropout 0.1 --augment --micro-batches 2 --average-last 2 \
  --save-folder "$scratch/run" "${ranks[@]}"
"$build/bin/dsengine-eval" --model-path "$scratch/run/model.safetensors" \
  --test-manifest "$scratch/test.csv" "${ranks[@]}"
"$build/tests/library_thread_tests" --gtest_brief=1
DSENGINE_PROGRAMS=$PWD/$build/bin env -C tests/tools/python python3 -B -m unittest serve_test.{Load,Guards} serve_live_test.{Load,Guards}
