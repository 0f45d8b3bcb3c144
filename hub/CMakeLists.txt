ds_library(ds_hub SOURCES *.cpp PUBLIC ds_common PRIVATE nlohmann_json::nlohmann_json PkgConfig::Md ${CMAKE_DL_LIBS})
target_include_directories(ds_hub SYSTEM PRIVATE ${Curl_INCLUDE_DIRS})
