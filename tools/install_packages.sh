#!/usr/bin/env bash
# Installs the Debian packages that a job needs and the system lacks. With none missing it changes nothing.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: tools/install_packages.sh build|parquet|tests|kit|fuzz|lint|arm...
       tools/install_packages.sh --libraries
       tools/install_packages.sh --download FOLDER PACKAGE...

parquet unpacks Apache Arrow, which Debian lacks, into the user's cache. tests does so too.
--libraries names the libraries that a build needs. --download puts the packages' .deb files in FOLDER.
Neither installs anything.
DSENGINE_SKIP_PACKAGES=1 skips installing, for a system whose libraries come from elsewhere.
TEXT
}

libraries=(libfmt-dev libeigen3-dev nlohmann-json3-dev libyaml-cpp-dev libcli11-dev libhwy-dev libsndfile1-dev
  libsoxr-dev libcsv-dev libxxhash-dev libgtest-dev libgmock-dev libsentencepiece-dev zlib1g-dev
  libzip-dev libcpp-httplib-dev libcurl4-openssl-dev libmd-dev libicu-dev libavformat-dev libavcodec-dev libavutil-dev
  libswresample-dev libarchive-dev libexpat1-dev)
build=(g++ cmake ninja-build pkg-config dpkg-dev file libopenmpi-dev "${libraries[@]}")
arm=(g++-aarch64-linux-gnu qemu-user cmake ninja-build pkg-config)
kit=(patchelf python3 xz-utils)
tests=(ccache libboost-context-dev sctk openmpi-bin iproute2 chromium-driver irstlm ffmpeg python3-venv)
fuzz=(clang libclang-rt-dev)
lint=(git clang-format clang-tidy-22 shellcheck python3 python3-venv)

parquet=(python3-pip)
arrow_release=25.0.1

die() {
  echo "install_packages: $1" >&2
  exit 1
}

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
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    die "this system has no apt. Install its equivalents of these Debian packages, then run again with
DSENGINE_SKIP_PACKAGES=1: $*"
  fi
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  # The lists may be unusable for one source and good for the rest, so only the installation's own failure counts.
  apt_as_root update || true
  apt_as_root install -y --no-install-recommends "${missing[@]}"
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
  --libraries) printf '%s\n' "${libraries[@]}" && exit 0 ;;
  --download) (($# >= 3)) && { download "${@:2}"; exit; } ;;
esac

packages=()
wants_arrow=false
for job in "${@:-}"; do
  case $job in
    build) packages+=("${build[@]}") ;;
    kit) packages+=("${build[@]}" "${kit[@]}") ;;
    tests) packages+=("${build[@]}" "${kit[@]}" "${tests[@]}" "${parquet[@]}") wants_arrow=true ;;
    parquet) packages+=("${parquet[@]}") wants_arrow=true ;;
    fuzz) packages+=("${build[@]}" "${fuzz[@]}") ;;
    lint) packages+=("${build[@]}" "${lint[@]}") ;;
    arm) packages+=("${arm[@]}") ;;
    *) usage >&2 && exit 2 ;;
  esac
done
[[ ${DSENGINE_SKIP_PACKAGES:-} != 1 ]] || exit 0
install_missing "${packages[@]}"
if $wants_arrow; then install_arrow; fi
