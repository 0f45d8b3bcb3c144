ds_library(ds_signal SOURCES audio/*.cpp features/*.cpp cutting/*.cpp PUBLIC ds_common
           PRIVATE PkgConfig::SndFile PkgConfig::Soxr PkgConfig::XxHash Eigen3::Eigen ds_highway)
target_include_directories(ds_signal SYSTEM PRIVATE ${Ffmpeg_INCLUDE_DIRS})
# It includes itself once for each instruction set.
set_source_files_properties(features/spectra.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

ds_library(ds_text SOURCES text/*.cpp PUBLIC ds_common
           PRIVATE ds_sentencepiece PkgConfig::Icu nlohmann_json::nlohmann_json)
ds_library(ds_manifests SOURCES kaldi/*.cpp manifests/*.cpp transcripts/*.cpp timed/*.cpp
           PUBLIC ds_signal ds_text PRIVATE PkgConfig::Expat PkgConfig::XxHash nlohmann_json::nlohmann_json ${Csv_LIBRARY})
ds_library(ds_corpus SOURCES shards/*.cpp index/*.cpp corpus/*.cpp diarization/*.cpp PUBLIC ds_manifests
           PRIVATE PkgConfig::XxHash nlohmann_json::nlohmann_json)
target_compile_definitions(ds_corpus PRIVATE DS_VERSION="${PROJECT_VERSION}")
if(TARGET ds_arrow)
  add_library(dsengine_parquet MODULE shards/parquet/parquet_file.cpp)
  target_link_libraries(dsengine_parquet PRIVATE ds_arrow)
  set_target_properties(dsengine_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib CXX_VISIBILITY_PRESET hidden)
  add_dependencies(ds_corpus dsengine_parquet)
endif()
ds_library(ds_data SOURCES augmentation/*.cpp batching/*.cpp simulation/*.cpp PUBLIC ds_corpus PRIVATE Eigen3::Eigen)

# Features are computed anew in every epoch.
ds_vectorise(ds_signal ds_data)
