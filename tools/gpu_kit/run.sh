#!/usr/bin/env bash
# Checks and times dsengine on this machine's first GPU. It runs from a folder that tools/gpu_kit/pack.sh made.
set -euo pipefail

kit=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [[ ! -e $kit/KIT_VERSION ]]; then
  echo "run.sh: this is not a packed kit. Make one with tools/gpu_kit/pack.sh." >&2
  exit 2
fi
exec "${PYTHON:-python3}" -B "$kit/scripts/run_kit.py" "$@"
