#!/usr/bin/env bash
# Builds libarchive into a folder, for tar and gzip alone. Debian's own build calls arc4random_buf, and would be the one
# library of the wheel to need a newer C library than Ubuntu 22.04's.
set -euo pipefail
prefix=$(realpath -m "$1")
# shellcheck source=tools/wheel/debian_source.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian_source.sh"
enter_source_of libarchive

sed -i s/arc4random_buf/own_random_buf/ libarchive/archive_random.c # its stand-in would clash with stdlib.h
options=(--disable-{static,maintainer-mode,bsdtar,bsdcat,bsdcpio,acl,xattr}
  --without-{bz2lib,libb2,lz4,zstd,lzma,openssl,xml2,expat} ac_cv_func_arc4random_buf=no)
./configure --quiet --prefix="$scratch/installed" "${options[@]}"
sed -i '/^Requires.private: iconv/d' build/pkgconfig/libarchive.pc # the C library has it
install_with_notice "$prefix" COPYING "${options[*]}, and its own arc4random_buf is renamed"
