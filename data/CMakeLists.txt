ds_library(ds_signal SOURCES audio/*.cpp features/*.cpp cutting/*.cpp PUBLIC ds_common
           PRIVATE PkgConfig::SndFile PkgConfig::Soxr PkgConfig::XxHash Eigen3::Eigen ds_highway)
target_include_directories(ds_signal SYSTEM PRIVATE ${Ffmpeg_INCLUDE_DIRS})
# It includes itself once for each instruction set.
set_source_files_properties(features/spectra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

ds_library(ds_text SOURCES text/*.cpp PUBLIC ds_common
           PRIVATE PkgConfig::SentencePiece PkgConfig::Icu nlohmann_json::nlohmann_json)
ds_library(ds_manifests SOURCES kaldi/*.cpp manifests/*.cpp transcripts/*.cpp diarization/*.cpp timed/*.cpp
           PUBLIC ds_signal ds_text PRIVATE PkgConfig::Expat PkgConfig::XxHash nlohmann_json::nlohmann_json ${Csv_LIBRARY})
ds_library(ds_data SOURCES augmentation/*.cpp batching/*.cpp simulation/*.cpp PUBLIC ds_manifests PRIVATE Eigen3::Eigen)

# Features are computed anew in every epoch.
ds_vectorise(ds_signal ds_data)
