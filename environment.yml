# What a build needs, for a machine where you have no root: docs/installing.md has the commands.
name: dsengine
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - pkg-config
  - cli11
  - eigen<4
  - expat
  - ffmpeg>=5.1=lgpl*
  - fmt
  - icu
  - libarchive
  - libboost-devel
  - libcurl
  - libhwy
  - libmd
  - libsentencepiece
  - libsndfile
  - libzip
  - nlohmann_json
  - soxr
  - xxhash
  - yaml-cpp
  - zlib
