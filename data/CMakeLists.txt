ds_library(ds_data SOURCES */*.cpp PUBLIC ds_common
           PRIVATE PkgConfig::SndFile PkgConfig::Soxr PkgConfig::Utf8Proc PkgConfig::XxHash nlohmann_json::nlohmann_json)
