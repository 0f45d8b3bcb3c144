#!/usr/bin/env bash
# Packs the GPU kit from the build folder $1, moves it, and checks all of it that needs no GPU.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect STATUS TEXT COMMAND...
expect() {
  local status=0 output
  output=$("${@:3}" 2>&1) || status=$?
  if ((status != $1)) || [[ $output != *"$2"* ]]; then
    printf '%s\nwas to end with status %s and say "%s", but ended with %s:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
    exit 1
  fi
}

mkdir precious && touch precious/notes
expect 1 "is not a kit" "$root/tools/gpu_kit/pack.sh" --from "$1" precious
expect 0 "Packed" "$root/tools/gpu_kit/pack.sh" --from "$1" packed
kit="$work/moved elsewhere"
mv packed "$kit"

export CUDA_VISIBLE_DEVICES=
expect 3 "There is no usable GPU here" "$kit/run.sh"
mkdir unpacked
for archive in "$kit"/*.tar.xz; do tar -C unpacked -xf "$archive"; done
for program in unpacked/bin/*; do
  expect 0 "" "$program" --help
  if ldd "$program" | grep '=>' | grep -vF "=> $work/" | grep -vE '^\s*lib(c|m|mvec|dl|rt|pthread)\.so'; then
    echo "$program takes those libraries from outside the kit"
    exit 1
  fi
done

expect 1 "no GPU" env DSENGINE_REQUIRE_GPU=1 unpacked/bin/device_tests --gtest_filter='*.Linear*/cuda'
# It holds every file that the comparisons with the peers read.
expect 0 "PASSED" env DSENGINE_FIXTURES=unpacked/fixtures DSENGINE_REFERENCE=unpacked/reference \
  unpacked/bin/device_tests --gtest_filter='*P7*/cpu'
expect 2 "no part or stage" "$kit/run.sh" no-such-stage

before=$(ls -R "$kit")
expect 0 "training: passed" "$kit/run.sh" --rehearse training contracts
expect 0 "contracts: skipped" cat results/summary.txt
expect 0 "" test "$(ls -R "$kit")" = "$before"

DSENGINE_KIT=$work/unpacked python3 -B "$root/tests/tools/python/gpu_kit_test.py"
