#!/usr/bin/env bash
# Builds build/wheel/dsengine-*.whl, which holds every library that it needs but NVIDIA's and Arrow. Run it on Debian 12:
# the wheel then works with glibc 2.35 or newer. CMAKE_ARGS passes options to CMake.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
tools/install_packages.sh wheel
work=$PWD/build/wheel
mkdir -p "$work"

own_builds=("$work"/{ffmpeg,libarchive})
for folder in "${own_builds[@]}"; do
  [[ -d $folder ]] || "tools/wheel/${folder##*/}.sh" "$folder"
done
python3 -m venv "$work/tools"
"$work/tools/bin/pip" install --quiet --disable-pip-version-check auditwheel patchelf wheel
export PATH=$work/tools/bin:$PATH PKG_CONFIG_PATH=$work/ffmpeg/lib/pkgconfig:$work/libarchive/lib/pkgconfig

rm -rf "$work"/{plain,repaired,unpacked} "$work"/*.whl
pip wheel --no-deps --wheel-dir "$work/plain" --config-settings build-dir="$work/cmake" \
  --config-settings cmake.define.DS_BUNDLE=ON --config-settings cmake.define.DS_CUDA_ALL_ARCHITECTURES=ON .
LD_LIBRARY_PATH=$work/ffmpeg/lib:$work/libarchive/lib auditwheel repair --plat "manylinux_2_35_$(uname -m)" \
  --exclude 'libarrow.so*' --exclude 'libparquet.so*' --wheel-dir "$work/repaired" "$work"/plain/*.whl

wheel unpack --dest "$work/unpacked" "$work"/repaired/*.whl
python tools/wheel/notices.py "$work"/unpacked/* "${own_builds[@]}"
wheel pack --dest-dir "$work" "$work"/unpacked/*
