#!/usr/bin/env bash
# Builds FFmpeg's demuxers and audio decoders into a folder, under the LGPL. Debian's own build is under the GPL, and
# needs dozens of other libraries.
set -euo pipefail
prefix=$(realpath -m "$1")
# shellcheck source=tools/wheel/debian_source.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian_source.sh"
enter_source_of ffmpeg

decoders=$(sed -n '/audio codecs \*\//,/subtitles \*\//s/.* ff_\(.*\)_decoder;/\1/p' libavcodec/allcodecs.c | paste -sd,)
options=(--enable-shared --disable-{static,programs,doc,debug,autodetect,network,x86asm,everything}
  --disable-{avdevice,avfilter,swscale} --enable-{demuxers,parsers,zlib})
./configure --prefix="$scratch/installed" "${options[@]}" --enable-decoder="$decoders" | tee configure.txt | tail -n 1
grep -q '^License: LGPL' configure.txt
install_with_notice "$prefix" COPYING.LGPLv2.1 "${options[*]} and the audio decoders"
