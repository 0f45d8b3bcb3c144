#!/usr/bin/env bash
# Installs what is needed, builds dsengine, trains a small recogniser, scores it on sentences it has not seen, and
# transcribes a file.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

usage() {
  cat <<'TEXT'
Usage: tools/quickstart.sh [TRAIN.csv [TEST.csv]] [dsengine-train options...]

With no manifest it trains on Debian's Asterisk prompts (one speaker, CC BY-SA 3.0).
With TRAIN.csv alone, a tenth of it is held out for scoring.
Everything goes to runs/ in the checkout, unless --save-folder says otherwise.
TEXT
}

step() { printf '\n== %s\n' "$1" >&2; }

show_command() {
  local words=("${@:2}")
  printf '\n%s\n ' "$1"
  printf ' %q' "${words[@]#"$PWD/"}"
  echo
}

# NVIDIA's driver makes the first of these devices, and WSL the second.
has_gpu() { [[ -e /dev/nvidiactl || -e /dev/dxg ]]; }

build() {
  local cuda=OFF
  # A build that already has CUDA keeps it, or all would be compiled again.
  if has_gpu || grep -qs '^DS_CUDA:[A-Z]*=ON' "$root/build/CMakeCache.txt"; then cuda=ON; fi
  "$root/tools/install_packages.sh" build parquet
  (cd "$root" && cmake --preset release -DDS_CUDA=$cuda --log-level=WARNING &&
    cmake --build --preset release --parallel "$(nproc)" \
      --target dsengine-{train,eval,transcribe,serve,data,convert,diarize,bench}) >&2
}

# The packages are unpacked and not installed, because slim systems strip the doc folder that holds the transcripts.
fetch_prompts() {
  local folder=$1 package
  mkdir -p "$folder"
  if [[ ! -e $folder/unpacked ]]; then
    "$root/tools/install_packages.sh" --download "$folder" asterisk-core-sounds-en asterisk-core-sounds-en-wav
    for package in "$folder"/*.deb; do
      dpkg-deb -x "$package" "$folder"
      rm "$package"
    done
    touch "$folder/unpacked"
  fi
  gzip -dc "$folder/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz" |
    LC_ALL=C awk -v out="$folder" -v sounds=usr/share/asterisk/sounds/en_US_f_Allison \
      -f "$root/tools/quickstart/asterisk_manifests.awk"
}

manifests=()
while (($#)) && [[ $1 != -* ]]; do
  [[ -e $1 ]] || { echo "quickstart: there is no manifest $1" >&2; exit 2; }
  manifests+=("$1")
  shift
done
if ((${#manifests[@]} > 2)); then usage >&2; exit 2; fi
if [[ ${1:-} == -h || ${1:-} == --help ]]; then usage; exit 0; fi

step "Building"
build

training=(--config quickstart)
recording=
if ((${#manifests[@]} == 0)); then
  step "Fetching the recordings"
  prompts=$root/runs/asterisk-prompts
  fetch_prompts "$prompts"
  manifests=("$prompts/train.csv" "$prompts/test.csv")
  recording=$prompts/$(sed -n '2s/,.*//p' "$prompts/test.csv")
  save_folder=$root/runs/quickstart
  training+=(--sample-rate 8000)
else
  name=$(basename "${manifests[0]}")
  save_folder=$root/runs/quickstart-${name%.*}
  ((${#manifests[@]} == 2)) || training+=(--val-fraction 0.1)
fi

# Scoring needs to know these too.
scoring=()
words=("$@")
for ((i = 0; i < ${#words[@]}; i++)); do
  word=${words[i]}
  value=${words[i + 1]:-}
  [[ $word != *=* ]] || value=${word#*=}
  case ${word%%=*} in
    --save-folder) save_folder=$value ;;
    --devices | --threads) scoring+=("${word%%=*}" "$value") ;;
  esac
done

step "Training"
model=$save_folder/model.safetensors
"$root/build/bin/dsengine-train" "${training[@]}" --train-manifest "${manifests[0]}" --save-folder "$save_folder" "$@"
if ! grep -qs '"finished": true' "$save_folder/run.json"; then
  echo "quickstart: training did not finish. Run the same command to go on." >&2
  exit 1
fi

if ((${#manifests[@]} == 2)); then
  step "Scoring held-out recordings"
  "$root/build/bin/dsengine-eval" --model-path "$model" --test-manifest "${manifests[1]}" --verbose "${scoring[@]}"
fi

transcribe=("$root/build/bin/dsengine-transcribe" --model-path "$model")
if [[ -n $recording ]]; then
  step "Transcribing ${recording#"$PWD/"}"
  "${transcribe[@]}" "${scoring[@]}" "$recording"
fi
show_command "To transcribe a recording:" "${transcribe[@]}" FILE
show_command "To serve the model, with a page to drop files on:" "$root/build/bin/dsengine-serve" --model-path "$model"
