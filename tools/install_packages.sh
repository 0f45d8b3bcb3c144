#!/usr/bin/env bash
# Installs what a job needs and the system lacks, with apt. What is there under any name counts, so with nothing missing it
# changes nothing.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: tools/install_packages.sh build|parquet|tests|kit|wheel|sanitizers|lint|arm...
       tools/install_packages.sh --libraries
       tools/install_packages.sh --download FOLDER PACKAGE...

parquet unpacks Apache Arrow, which Debian lacks, into the user's cache. tests does so too.
--libraries names the libraries that a build needs. --download puts the packages' .deb files in FOLDER.
Neither installs anything.
DSENGINE_SKIP_PACKAGES=1 skips installing, for a system whose libraries come from elsewhere.
TEXT
}

# Each is "PACKAGE TEST...". The test says whether what that package provides is there. One with a question mark
# is left out where apt does not know it. CMake then downloads Highway, and tests that need another one skip.
libraries=(
  "libarchive-dev has_module libarchive" "libavcodec-dev has_module libavcodec" "libavutil-dev has_module libavutil"
  "libavformat-dev has_module libavformat" "libswresample-dev has_module libswresample"
  "libboost-dev has_header boost/beast.hpp" "libcli11-dev has_header CLI/App.hpp" "libcsv-dev has_header csv.h"
  "libcurl4-openssl-dev has_module libcurl" "libeigen3-dev has_module eigen3" "libexpat1-dev has_module expat"
  "libfmt-dev has_module fmt" "libgmock-dev has_module gmock" "libgtest-dev has_module gtest"
  "libhwy-dev? has_module libhwy" "libicu-dev has_module icu-i18n" "libmd-dev has_module libmd"
  "libsentencepiece-dev has_header sentencepiece_trainer.h" "libsndfile1-dev has_module sndfile"
  "libsoxr-dev has_module soxr"
  "libxxhash-dev has_module libxxhash" "libyaml-cpp-dev has_module yaml-cpp" "libzip-dev has_module libzip"
  "nlohmann-json3-dev has_header nlohmann/json.hpp" "zlib1g-dev has_module zlib")
build_tools=("cmake has cmake" "ninja-build has ninja" "pkg-config has pkg-config")
build=("g++ has c++" "${build_tools[@]}" "dpkg-dev has dpkg-shlibdeps" "file has file"
  "libopenmpi-dev has_module ompi-c" "${libraries[@]}")
arm=("g++-aarch64-linux-gnu has aarch64-linux-gnu-g++" "qemu-user has qemu-aarch64" "${build_tools[@]}")
venv="python3-venv has_python ensurepip"
kit=("patchelf has patchelf" "python3 has python3" "xz-utils has xz")
wheel=("make has make" "xz-utils has xz" "$venv")
tests=("ccache has ccache" "libboost-context-dev has_library libboost_context.so" "sctk? has sctk" "openmpi-bin has mpirun"
  "iproute2 has ip" "chromium-driver? has chromedriver" "irstlm? has irstlm" "ffmpeg has ffmpeg" "$venv")
sanitizers=("clang-22 has clang++-22" "libclang-rt-22-dev has_sanitizers")
lint=("git has git" "clang-format has clang-format" "clang-tidy-22 has clang-tidy-22" "shellcheck has shellcheck" "$venv")
parquet=("python3-pip has_python pip" "ca-certificates test -s /etc/ssl/certs/ca-certificates.crt")
arrow_release=25.0.1  # pyproject.toml has it too
use_conda="environment.yml gets all from conda-forge, with no root: see docs/installing.md."

die() {
  echo "install_packages: $1" >&2
  exit 1
}

has() { command -v "$1"; }
has_module() { pkg-config --exists "$1"; }
has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ -; }
has_library() { [[ -e $("${CXX:-c++}" "-print-file-name=$1") ]]; }
has_python() { python3 -c "import $1"; }
has_sanitizers() { compgen -G "$(clang++-22 -print-resource-dir)/lib/*/libclang_rt.fuzzer*"; }

apt_as_root() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
  if ((EUID == 0)); then
    "${command[@]}" >&2
  elif command -v sudo >/dev/null; then
    sudo "${command[@]}" >&2
  else
    die "this needs root, and there is no sudo. As root, run: apt-get $*"
  fi
}

download() {
  command -v apt-get >/dev/null || die "this system has no apt. Put the .deb files of Debian's ${*:2} in $1."
  cd "$1"
  shift
  # A fresh system has no package lists, and old lists name files that are gone.
  apt-get -qq download "$@" 2>/dev/null || { apt_as_root update && apt-get -qq download "$@"; }
}

install_missing() {
  local entry need missing=()
  for entry in "$@"; do
    read -ra need <<<"$entry"
    [[ " ${missing[*]} " == *" ${need[0]} "* ]] || "${need[@]:1}" &>/dev/null || missing+=("${need[0]}")
  done
  ((${#missing[@]} > 0)) || return 0
  # Optional ones alone are worth no password, and come only with others.
  printf '%s\n' "${missing[@]}" | grep -v '?$' >/dev/null || [[ ${CI:-} == true ]] || return 0
  has apt-get >/dev/null || die "this system has no apt, and lacks what Debian calls ${missing[*]}. $use_conda"
  # The lists may be unusable for one source and good for the rest, so only the installation's own failure counts.
  apt_as_root update || true
  local package known=()
  for package in "${missing[@]}"; do
    if [[ $package != *\? ]] || apt-get --simulate install "${package%\?}" &>/dev/null; then known+=("${package%\?}"); fi
  done
  ((${#known[@]} > 0)) || return 0
  echo "Installing ${known[*]}" >&2
  apt_as_root install -y --no-install-recommends "${known[@]}" ||
    die "apt could not install them. $use_conda"
}

# Apache's own wheel has its C++ libraries and their headers. No Python is needed once it is unpacked.
install_arrow() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/dsengine/arrow
  [[ ! -d $folder/pyarrow-$arrow_release.dist-info ]] || return 0
  echo "Unpacking Apache Arrow $arrow_release into $folder" >&2
  rm -rf "$folder"
  python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --no-compile \
    --only-binary :all: --target "$folder" "pyarrow==$arrow_release" >&2 ||
    echo "install_packages: Apache Arrow could not be had, so Parquet files will not be read" >&2
}

case ${1:-} in
  -h | --help) usage && exit 0 ;;
  --libraries) printf '%s\n' "${libraries[@]%%[? ]*}" && exit 0 ;;
  --download) (($# >= 3)) && { download "${@:2}"; exit; } ;;
esac

packages=()
wants_arrow=false
for job in "${@:-}"; do
  case $job in
    build) packages+=("${build[@]}") ;;
    kit) packages+=("${build[@]}" "${kit[@]}") ;;
    tests) packages+=("${build[@]}" "${kit[@]}" "${tests[@]}" "${parquet[@]}") wants_arrow=true ;;
    wheel) packages+=("${build[@]}" "${wheel[@]}" "${parquet[@]}") wants_arrow=true ;;
    parquet) packages+=("${parquet[@]}") wants_arrow=true ;;
    sanitizers) packages+=("${build[@]}" "${sanitizers[@]}") ;;
    lint) packages+=("${build[@]}" "${lint[@]}") ;;
    arm) packages+=("${arm[@]}") ;;
    *) usage >&2 && exit 2 ;;
  esac
done
[[ ${DSENGINE_SKIP_PACKAGES:-} != 1 ]] || exit 0
install_missing "${packages[@]}"
if $wants_arrow; then install_arrow; fi
