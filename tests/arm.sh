#!/usr/bin/env bash
# Cross-compiles dsengine for 64-bit Arm, and runs the tests of its CPU kernels and ops under qemu-user.
# Arguments go to the op tests: tests/arm.sh --gtest_filter='*Rnn*/cpu'
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=$PWD/build/arm
root=$build/root
tools/install_packages.sh arm

# Arm's libraries are unpacked beside the build, since some of their packages cannot be installed beside the host's.
if [[ ! -e $root/complete ]]; then
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$build/apt"
    -o "Dir::State::Status=$build/apt/status" -o "Dir::Cache=$build/apt" -o Debug::NoLocking=1
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$build"/apt/{archives/,}partial "$root"
  touch "$build/apt/status"
  mapfile -t libraries < <(tools/install_packages.sh --libraries)
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends "${libraries[@]}"
  for package in "$build"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  find "$root" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
  done
  touch "$root/complete"
fi

export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
cmake -B "$build" -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$root" \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY \
  -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
  -DCMAKE_UNITY_BUILD=ON -DDS_WERROR=ON -DDS_CUDA=OFF -DDS_MPI=OFF
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target cpu_kernel_tests device_tests \
  dsengine-{train,eval,diarize,transcribe,serve,data,convert,bench}

# The first processor has the bf16 instructions, and the second does not.
for processor in max cortex-a72; do
  qemu-aarch64 -L "$root" -cpu "$processor" "$build/tests/cpu_kernel_tests" --gtest_brief=1
done
qemu-aarch64 -L "$root" -cpu max "$build/tests/device_tests" --gtest_brief=1 --gtest_filter='OnEachDevice.*/cpu:-*Large*' "$@"
