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
for program in "$kit"/bin/*; do
  expect 0 "" "$program" --help
  if ldd "$program" | grep '=>' | grep -vF "=> $kit/" | grep -vE '^\s*lib(c|m|mvec|dl|rt|pthread)\.so'; then
    echo "$program takes those libraries from outside the kit"
    exit 1
  fi
done

expect 1 "no GPU" env DSENGINE_REQUIRE_GPU=1 "$kit/bin/device_tests" --gtest_filter='*.Linear*/cuda'
# It holds every file that the comparisons with the peers read.
expect 0 "PASSED" env DSENGINE_FIXTURES="$kit/fixtures" DSENGINE_REFERENCE="$kit/reference" "$kit/bin/device_tests" \
  --gtest_filter='*P7*/cpu'
expect 2 "Usage" "$kit/run.sh" no-such-stage
expect 0 "training: passed" "$kit/run.sh" --rehearse training

# A stage that fails is reported, and the next one still runs.
rm "$kit/tones/train.csv"
expect 1 "training: FAILED" "$kit/run.sh" --rehearse training contracts
expect 0 "contracts: skipped" cat results/summary.txt

# The two stages of tests divide them: none is lost, and none runs twice.
mv "$kit/bin/device_tests" "$kit/bin/real_tests"
cat >"$kit/bin/device_tests" <<'SCRIPT'
#!/bin/sh
[ "${GTEST_SHARD_INDEX:-0}" != 0 ] || "${0%/*}/real_tests" --gtest_list_tests "$@" |
  awk '/^[^ ]/ { suite = $1 } /^ / { print "listed " suite $1 }'
SCRIPT
chmod +x "$kit/bin/device_tests"
expect 0 "untried: passed" "$kit/run.sh" --rehearse untried tests
diff <("$kit/bin/device_tests" --gtest_filter='*/cpu' | sort) <(grep -h ^listed results/{untried,tests}.log | sort)
expect 0 "P7ConformerTrainsAsTransformers" cat results/untried.log
expect 0 "GruSideBySideMatchesItsDefinition" cat results/untried.log
expect 0 "GruMatchesItsDefinition" cat results/tests.log

# A run ends in time even if all that it starts hangs. This timeout notes its grace and its limit, and runs nothing.
mkdir hanging
cat >hanging/timeout <<'SCRIPT'
#!/bin/sh
if [ "$1" = --kill-after ]; then echo "$2 + $3"; else echo "$1"; fi >>limits
exit 124
SCRIPT
chmod +x hanging/timeout
export PATH=$work/hanging:$PATH
expect 1 "training: FAILED: timed out" "$kit/run.sh"
expect 0 "" test "$(($(paste -sd+ limits)))" -le 600
expect 0 "untried: FAILED" grep -m1 FAILED results/summary.txt
# Bash takes its clock from the environment.
expect 1 "benchmark: FAILED: timed out" env SECONDS=500 "$kit/run.sh" benchmark
expect 0 "" test "$((500 + $(tail -1 limits)))" -le 600
expect 1 "training: FAILED: no time was left" env SECONDS=595 "$kit/run.sh" training
