#!/usr/bin/env bash
# Builds dsengine and packs a folder that tests it on a GPU host with no checkout and no network.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
limit_mib=50
programs=(bin/dsengine-{train,eval,bench} tests/device_tests tests/cuda_contract_tests)

usage() {
  cat <<'TEXT'
Usage: tools/gpu_kit/pack.sh [--from BUILD_DIR] [OUT_DIR]

OUT_DIR is build/gpu-kit by default. --from packs a finished build and builds nothing.
TEXT
}

die() {
  echo "pack.sh: $1" >&2
  exit 1
}

build_programs() {
  "$root/tools/install_packages.sh" kit
  (cd "$root" && cmake --preset release --log-level=WARNING)
  ninja -C "$build" -t query ds_cuda_objects &>/dev/null ||
    die "the kit needs the CUDA back end, but no CUDA toolkit with cuDNN was found"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${programs[@]##*/}"
}

# The C runtime must match the host's loader, and NVIDIA's libraries its driver.
needed_libraries() {
  ldd "$1" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|mvec|cu[a-zA-Z]*|nccl|nv.*)\.so/ { print $3 }'
}

pack_program() {
  local packed=$kit/bin/${1##*/} library
  strip -o "$packed" "$build/$1"
  # Unlike LD_LIBRARY_PATH this cannot leak into Python, and unlike a RUNPATH it serves the libraries' own needs too.
  patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$packed"
  for library in $(needed_libraries "$build/$1"); do cp -L "$library" "$kit/lib/"; done
}

# Of ICU's 30 MiB of data the kit needs only the normal forms and the names of encodings. It spells no numbers.
trim_icu_data() (
  library=$(realpath "$kit"/lib/libicudata.so.*)
  name=icudt${library##*.}
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  PATH=$PATH:/usr/sbin
  objcopy -O binary -j .rodata "$library" "${name}l.dat"
  icupkg --list "${name}l.dat" | grep -vE '\.nrm$|^cnvalias\.icu$' >unused.txt
  icupkg --remove unused.txt "${name}l.dat"
  genccode --assembly gcc --entrypoint "$name" "${name}l.dat" >/dev/null
  cc -shared -nostdlib -Wl,-soname,"${library##*/}" -o "$library" ./*.[sS]
)

copy_data() {
  local golden=${DSENGINE_REFERENCE:-$root/../shared}/golden file
  mkdir -p "$kit"/{reference,tones}
  cp -r "$root/tests/fixtures" "$kit/fixtures"
  rm -r "$kit"/fixtures/release-* # only the tests of the programs read these
  python3 "$root/tools/gpu_kit/tone_corpus.py" "$kit/tones"
  if [[ ! -d $golden ]]; then
    echo "There is no reference collection, so the kit will skip the larger reference cases." >&2
    return
  fi
  mkdir "$kit/reference/golden"
  for file in "$golden"/{ds2_*,tf_*,hybrid_*.*,eend_*}; do
    [[ -e $kit/fixtures/golden/${file##*/} ]] || cp -r --no-preserve=mode "$file" "$kit/reference/golden/"
  done
}

# A driver that finds no machine code for its GPU compiles our PTX, on every fresh host and under each tool.
machine_code() { grep -oE 'sm_[0-9]+' "$build/compile_commands.json" | sort -uV | paste -sd' '; }

build=
case ${1:-} in
  -h | --help) usage && exit 0 ;;
  --from) (($# < 2)) || { build=$2 && shift 2; } ;;
esac
if (($# > 1)) || [[ ${1:-} == -* ]]; then usage >&2 && exit 2; fi
kit=${1:-$root/build/gpu-kit}
if [[ -e $kit && ! -e $kit/KIT_VERSION && -n $(ls -A "$kit") ]]; then
  die "$kit exists and is not a kit. Name a new folder."
fi
if [[ -z $build ]]; then
  build=$root/build
  build_programs >&2
fi

rm -rf "${kit:?}"/{bin,lib,scripts,fixtures,tones,reference,*.tar.xz}
mkdir -p "$kit"/{bin,lib,scripts}
version=$(git -C "$root" describe --always --dirty 2>/dev/null || echo unknown)
echo "$version, with machine code for $(machine_code)" >"$kit/KIT_VERSION"
[[ $(<"$kit/KIT_VERSION") == *sm_90* ]] || echo "This build has no machine code for an H100 or an H200." >&2
cp "$root"/tools/gpu_kit/run.sh "$root/LICENSE" "$kit/"
cp "$root"/tools/{bench,gpu_kit}/*.py "$kit/scripts/"

copy_data
# Most of it is floats, so the model of xz counts in fours. Neighbouring files have tensors in common.
tar -C "$kit" -c --sort=name --remove-files fixtures reference tones |
  xz --lzma2=preset=0,dict=8MiB,lc=2,lp=2,pb=2 >"$kit/data.tar.xz" &
packing_data=$!
for program in "${programs[@]}"; do pack_program "$program"; done
trim_icu_data
# The programs share most of their code, which a window larger than any of them finds.
tar -C "$kit" -c --remove-files bin lib | xz --x86 --lzma2=preset=1,dict=32MiB >"$kit/programs.tar.xz"
wait "$packing_data"

size_mib=$(du -sm --apparent-size "$kit" | cut -f1)
((size_mib < limit_mib)) || die "$kit takes $size_mib MiB, but must stay under $limit_mib"
echo "Packed $kit ($size_mib MiB, $(machine_code)). Copy it to the GPU host and run its run.sh."
