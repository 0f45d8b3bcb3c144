#!/usr/bin/env bash
# Unpacks the .deb outside the checkout, and uses it as a user would. Usage: package_test.sh BUILD_FOLDER
set -euo pipefail
build=$(realpath "$1")
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

cpack --config "$build/CPackConfig.cmake" -B packages >/dev/null
dpkg-deb --field packages/*.deb Depends | grep -q libsndfile1 || fail "the package does not name its dependencies"
dpkg-deb --extract packages/*.deb deb
mv deb/usr "a prefix"
prefix="$scratch/a prefix"
library=$(find "$prefix" -name libdsengine.so.0)
mkdir tarball
tar -xf packages/*.tar.gz -C tarball --strip-components 1
[[ $(cd tarball && find . | sort) == "$(cd "$prefix" && find . | sort)" ]] || fail "the tarball and the .deb differ"

for file in "$prefix"/bin/* "$library"; do
  needs=$(ldd "$file")
  ! grep -E "lib(cuda|cublas|cudnn|nccl|mpi|curl)|not found" <<<"$needs" || fail "$file needs those to start"
  ! grep -F "$build" <<<"$needs" || fail "$file uses the build folder"
done
! nm -D --defined-only "$library" | grep -vE ' (ds_|DSENGINE)' || fail "the library exports those"
[[ $(cd "$prefix/include" && echo */*) == "dsengine/dsengine.h dsengine/dsengine.hpp" ]] || fail "other headers are installed"

python3 "$source/tools/gpu_kit/tone_corpus.py" .
"$prefix/bin/dsengine-train" --config quickstart --sample-rate 8000 --hidden-size 16 --max-steps 2 --devices cpu \
  --train-manifest train.csv --save-folder run
tarball/bin/dsengine-transcribe --model-path run/model.safetensors test0.wav

model=$source/tests/fixtures/models/format1.safetensors
said=$("$prefix/bin/dsengine-transcribe" --model-path "$model" test0.wav)
[[ -n $said ]] || fail "nothing was transcribed"
expect_same() {
  local output
  output=$("$@" "$model" test0.wav)
  [[ ${output%%$'\n'*} == "$said" ]] || fail "$* said \"$output\", not \"$said\""
  ! "$@" "$model" missing.wav 2>error.txt || fail "$* accepted a missing file"
  grep -q missing.wav error.txt || fail "$* did not name the missing file"
}

examples=$prefix/share/doc/dsengine/examples
strict="-Wall -Wextra -Wpedantic -Werror"
cmake -S "$examples" -B examples -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_FLAGS="$strict" \
  -DCMAKE_CXX_FLAGS="$strict" >/dev/null
cmake --build examples
expect_same examples/transcribe_c
expect_same examples/transcribe_cpp

read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find tarball -name dsengine.pc)") pkg-config --cflags --libs dsengine)
cc -std=c99 "$examples/transcribe.c" "${flags[@]}" -o by_pkg_config
export LD_LIBRARY_PATH=${library%/*}
expect_same ./by_pkg_config
[[ -s $prefix/share/bash-completion/completions/dsengine-train ]] || fail "there is no completion"
PYTHONPATH=$build/python expect_same python3 -B "$examples/transcribe.py"
