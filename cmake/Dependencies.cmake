# Libraries other than NVIDIA's.

include(FetchContent)
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)  # only its headers, for Beast
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

find_library(Csv_LIBRARY csv)
if(NOT Csv_LIBRARY)  # conda-forge lacks it
  enable_language(C)
  FetchContent_Declare(libcsv URL http://deb.debian.org/debian/pool/main/libc/libcsv/libcsv_3.0.3%2bdfsg.orig.tar.gz
                       URL_HASH SHA256=06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef)
  FetchContent_MakeAvailable(libcsv)
  add_library(ds_libcsv STATIC ${libcsv_SOURCE_DIR}/libcsv.c)
  target_include_directories(ds_libcsv SYSTEM PUBLIC ${libcsv_SOURCE_DIR})
  set(Csv_LIBRARY ds_libcsv)
endif()

# Debian 13's pkg-config file for it names a package that is not installed with it.
find_path(SentencePiece_INCLUDE_DIR sentencepiece_trainer.h REQUIRED)
find_library(SentencePiece_LIBRARY sentencepiece REQUIRED)
find_library(SentencePiece_TRAIN_LIBRARY sentencepiece_train REQUIRED)
add_library(ds_sentencepiece INTERFACE IMPORTED)
target_include_directories(ds_sentencepiece INTERFACE ${SentencePiece_INCLUDE_DIR})
target_link_libraries(ds_sentencepiece INTERFACE ${SentencePiece_LIBRARY} ${SentencePiece_TRAIN_LIBRARY})

find_package(PkgConfig REQUIRED)
pkg_check_modules(Curl REQUIRED libcurl)  # only its headers: it is loaded on first use
pkg_check_modules(Ffmpeg REQUIRED libavformat>=58.76 libavcodec libavutil libswresample)  # likewise
pkg_check_modules(Archive REQUIRED libarchive)  # likewise
pkg_check_modules(Expat REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(Icu REQUIRED IMPORTED_TARGET icu-i18n icu-uc)
pkg_check_modules(Md REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(SndFile REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(Soxr REQUIRED IMPORTED_TARGET soxr)
pkg_check_modules(XxHash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)

# Only its headers: the library is loaded when a launcher starts several processes.
option(DS_MPI "Support several processes if Open MPI's headers are found" ON)
set(DS_WITH_MPI OFF)
if(DS_MPI)
  pkg_check_modules(OpenMpi QUIET ompi-c)
  if(OpenMpi_FOUND)
    set(DS_WITH_MPI ON)
  else()
    message(STATUS "Open MPI's headers were not found: a run will be limited to one process")
  endif()
endif()

pkg_check_modules(Highway IMPORTED_TARGET libhwy>=1.0)
set(Highway_LIBRARY PkgConfig::Highway)
if(NOT Highway_FOUND)  # as on Ubuntu 22.04
  FetchContent_Declare(highway URL http://deb.debian.org/debian/pool/main/h/highway/highway_1.2.0.orig.tar.gz
                       URL_HASH SHA256=7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343
                       SOURCE_SUBDIR hwy)  # which has no CMakeLists.txt, so that its own build stays out
  FetchContent_MakeAvailable(highway)
  set(sources abort aligned_allocator per_target print targets)
  list(TRANSFORM sources REPLACE ".+" "${highway_SOURCE_DIR}/hwy/\\0.cc")
  add_library(ds_libhwy STATIC ${sources})
  target_include_directories(ds_libhwy SYSTEM PUBLIC ${highway_SOURCE_DIR})
  set_target_properties(ds_libhwy PROPERTIES UNITY_BUILD OFF)
  set(Highway_LIBRARY ds_libhwy)
endif()

# Few instruction sets, for a quick build: AVX-512, AVX2 or NEON, and a portable one.
add_library(ds_highway INTERFACE)
target_link_libraries(ds_highway INTERFACE ${Highway_LIBRARY})
target_compile_definitions(ds_highway INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
