#!/usr/bin/env bash
# Installs the Debian packages that a job needs and the system lacks. With none missing it changes nothing.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: tools/install_packages.sh build|tests|kit|fuzz|lint|arm...
       tools/install_packages.sh --libraries
       tools/install_packages.sh --download FOLDER PACKAGE...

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

case ${1:-} in
  -h | --help) usage && exit 0 ;;
  --libraries) printf '%s\n' "${libraries[@]}" && exit 0 ;;
  --download) (($# >= 3)) && { download "${@:2}"; exit; } ;;
esac

packages=()
for job in "${@:-}"; do
  case $job in
    build) packages+=("${build[@]}") ;;
    kit) packages+=("${build[@]}" "${kit[@]}") ;;
    tests) packages+=("${build[@]}" "${kit[@]}" "${tests[@]}") ;;
    fuzz) packages+=("${build[@]}" "${fuzz[@]}") ;;
    lint) packages+=("${build[@]}" "${lint[@]}") ;;
    arm) packages+=("${arm[@]}") ;;
    *) usage >&2 && exit 2 ;;
  esac
done
[[ ${DSENGINE_SKIP_PACKAGES:-} == 1 ]] || install_missing "${packages[@]}"
