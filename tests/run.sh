#!/usr/bin/env bash
# Installs what is needed, builds dsengine and runs its tests. Arguments go to ctest: tests/run.sh -R Gru
# With CI=true nothing may be left out, warnings are errors, and the other build configurations are checked too.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

in_ci() { [[ ${CI:-} == true ]]; }

has_target() { ninja -C build -t query "$1" &>/dev/null; }

left_out=()
find_what_is_left_out() {
  if ! has_target ds_cuda_objects; then
    left_out+=("the CUDA back end's tests and the simulator: no CUDA toolkit with cuDNN was found")
  elif ! has_target ds_simulator; then
    left_out+=("the simulator's tests: they need g++, Boost.Context and cuDNN's library")
  fi
  has_target dsengine_parquet || left_out+=("the tests of Parquet: Apache Arrow was not found")
  if [[ ! -d ${DSENGINE_REFERENCE:-../shared}/golden ]]; then
    left_out+=("the tests that read the reference collection: set DSENGINE_REFERENCE to its folder")
  elif ! tests/diarizer_weights.sh build/diarizer-weights; then
    echo "The tests of the published diarizer will skip, because its weights could not be downloaded." >&2
  fi
}

report_what_is_left_out() {
  ((${#left_out[@]} == 0)) || printf 'Left out %s\n' "${left_out[@]}"
}

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
options=()
if in_ci; then
  export DSENGINE_REQUIRE_ALL=1
  options=(-DDS_WERROR=ON -DDS_CUDA_ALL_ARCHITECTURES=ON)
fi

tools/install_packages.sh tests

clients=$PWD/build/clients
if ! cmp --silent tests/requirements.txt "$clients/requirements.txt"; then
  python3 -m venv --clear "$clients"
  "$clients/bin/pip" install --quiet --disable-pip-version-check --no-compile -r tests/requirements.txt
  cp tests/requirements.txt "$clients"
fi
export PATH=$clients/bin:$PATH

step "Configuring"
cmake --preset release "${options[@]}"
find_what_is_left_out
if in_ci && ((${#left_out[@]} > 0)); then
  report_what_is_left_out >&2
  echo "CI must run every test." >&2
  exit 1
fi

step "Building"
cmake --build --preset release --parallel "$jobs"

step "Testing"
status=0
ctest --preset release --parallel "$jobs" --timeout 600 --no-tests=error "$@" || status=$?

if in_ci; then
  step "Checking the machine code for GPUs"
  tests/machine_code.sh || status=$?
  # Together, since each alone leaves cores idle.
  step "Fuzzing the parsers, and running ranks, the library and the server under ThreadSanitizer"
  tools/install_packages.sh sanitizers
  tests/fuzz.sh 3 >build/fuzz.log 2>&1 &
  fuzzing=$!
  tests/thread_sanitizer.sh "$jobs" || status=$?
  wait "$fuzzing" || status=$?
  cat build/fuzz.log
fi

step "Finished"
report_what_is_left_out
exit "$status"
