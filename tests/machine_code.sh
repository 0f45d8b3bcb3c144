#!/usr/bin/env bash
# Checks the GPU machine code in the built library. The disassembler is NVIDIA's, from PyPI.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

folder=tests/kernels/cuda/machine_code
tools=${XDG_CACHE_HOME:-$HOME/.cache}/dsengine/disassembler-$(sha256sum $folder/requirements.txt | cut -c1-12)

if [[ ! -e $tools/installed ]]; then
  tools/install_packages.sh tests
  python3 -m venv --clear "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check --target "$tools/wheels" -r $folder/requirements.txt
  touch "$tools/installed"
fi
PATH=$tools/wheels/nvidia/cu13/bin:$PATH python3 -B $folder/check.py "${1:-build/lib/libdsengine.so}"
