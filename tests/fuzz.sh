#!/usr/bin/env bash
# Runs each libFuzzer target under AddressSanitizer and UBSan. What they learn stays in build/fuzz, as does any finding.
# Usage: tests/fuzz.sh [SECONDS_EACH [TARGET...]]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

seconds=${1:-600}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
  for source in tests/fuzz/*.cpp; do targets+=("$(basename "$source" .cpp)"); done
fi

build=build/fuzz
tools/install_packages.sh sanitizers
cmake --preset release -B "$build" --log-level=WARNING -DDS_FUZZ=ON -DDS_CUDA=OFF -DDS_MPI=OFF \
  -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_CXX_FLAGS="-O1 -gline-tables-only"
cmake --build "$build" --parallel "$(nproc)" --target fuzzers

for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target"
  if ! "$build/tests/fuzz/fuzz_$target" -max_total_time="$seconds" -timeout=20 \
    -rss_limit_mb=2048 -malloc_limit_mb=1024 -artifact_prefix="$build/$target-" "$build/corpus/$target" \
    "tests/fuzz/seeds/$target" 2>"$build/$target.log"; then
    tail -n 60 "$build/$target.log"
    exit 1
  fi
  echo "$target: $(tail -n 1 "$build/$target.log")"
done
