#!/usr/bin/env bash
# Checks the format and the lint of all C++, CUDA, shell and Python, and the direction of includes.
# With --fix it first reformats what it can.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if (($# > 1)) || [[ ${1:---fix} != --fix ]]; then
  echo "Usage: tools/lint.sh [--fix]" >&2
  exit 2
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/dsengine
venv=$cache/lint-$(sha256sum tools/lint/requirements.txt | cut -c1-12)

# Tracked files, and new ones that git does not ignore.
files() {
  local file
  git ls-files --cached --others --exclude-standard "$@" | while read -r file; do
    [[ ! -e $file ]] || echo "$file"
  done
}

failed=()
check() {
  printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
  "${@:2}" || failed+=("$1")
}

tools/install_packages.sh lint parquet
if [[ ! -x $venv/bin/mypy || ! -x $venv/bin/ruff ]]; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check -r tools/lint/requirements.txt
fi
build=build/lint # only configured: it tells clang-tidy which sources to join, and their flags
cmake --preset release -B "$build" --log-level=WARNING >/dev/null

mapfile -t cpp < <(files '*.c' '*.h' '*.hpp' '*.cuh' '*.cpp' '*.cu')
mapfile -t shell < <(files '*.sh' .ci/run)
mapfile -t python < <(files '*.py')

if (($# == 1)); then
  clang-format -i "${cpp[@]}"
  "$venv/bin/ruff" format "${python[@]}"
fi

check clang-format clang-format --dry-run --Werror "${cpp[@]}"
check layers python3 tools/lint/layers.py "${cpp[@]}"
check shellcheck shellcheck "${shell[@]}"
check "ruff format" "$venv/bin/ruff" format --check "${python[@]}"
check "ruff check" "$venv/bin/ruff" check "${python[@]}"
mapfile -t typed < <(files '*.py' ':!tests/tools/python')
check mypy "$venv/bin/mypy" "${typed[@]}"
check clang-tidy "$venv/bin/python" tools/lint/clang_tidy.py --build "$build" --cache "$cache/clang-tidy" "${cpp[@]}"

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
printf '\nAll checks passed in %d s.\n' "$SECONDS"
