#!/usr/bin/env bash
# Builds FFmpeg's demuxers and audio decoders into a folder, under the LGPL. Debian's own build is under the GPL, and
# needs dozens of other libraries. The source is that of Debian's package, so it has Debian's security updates.
set -euo pipefail
prefix=$(realpath -m "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

mkdir -p lists/partial
# shellcheck disable=SC2016 # apt expands these
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' | sort -u >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=/nonexistent
  -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" source ffmpeg
cd ffmpeg-*/

decoders=$(sed -n '/audio codecs \*\//,/subtitles \*\//s/.* ff_\(.*\)_decoder;/\1/p' libavcodec/allcodecs.c | paste -sd,)
options=(--enable-shared --disable-{static,programs,doc,debug,autodetect,network,x86asm,everything}
  --disable-{avdevice,avfilter,swscale} --enable-{demuxers,parsers,zlib})
./configure --prefix="$scratch/installed" "${options[@]}" --enable-decoder="$decoders" | tee configure.txt | tail -n 1
grep -q '^License: LGPL' configure.txt
make --silent --jobs "$(nproc)" install 2>make.txt >&2 || { tail make.txt >&2 && exit 1; }

sed -i "s|$scratch/installed|$prefix|" "$scratch"/installed/lib/pkgconfig/*.pc
{
  echo "FFmpeg, from Debian's source package ffmpeg $(dpkg-parsechangelog --show-field Version)."
  echo "It is configured with ${options[*]} and the audio decoders."
  cat COPYING.LGPLv2.1
} >"$scratch/installed/NOTICE"
mv "$scratch/installed" "$prefix"
