ds_library(ds_data SOURCES */*.cpp PUBLIC ds_common
           PRIVATE PkgConfig::SentencePiece PkgConfig::SndFile PkgConfig::Soxr PkgConfig::Icu PkgConfig::XxHash
                   nlohmann_json::nlohmann_json Eigen3::Eigen ZLIB::ZLIB ${Csv_LIBRARY} ds_highway)
target_include_directories(ds_data SYSTEM PRIVATE ${Ffmpeg_INCLUDE_DIRS})
# It includes itself once for each instruction set.
set_source_files_properties(features/spectra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# GCC vectorises loops of unknown length only at this level, and features are computed anew in every epoch.
target_compile_options(ds_data PRIVATE $<$<CONFIG:Release>:-O3>)
