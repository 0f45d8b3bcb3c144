# An architecture's importer is in its folder, but belongs to the layer above.
file(GLOB import_sources CONFIGURE_DEPENDS import/*.cpp */import*.cpp)
file(GLOB model_sources CONFIGURE_DEPENDS *.cpp */*.cpp)
list(REMOVE_ITEM model_sources ${import_sources})

add_library(ds_models STATIC ${model_sources})
target_link_libraries(ds_models PUBLIC ds_engine)

ds_library(ds_hub SOURCES import/hub/*.cpp PUBLIC ds_common PRIVATE nlohmann_json::nlohmann_json PkgConfig::Md ${CMAKE_DL_LIBS})
target_include_directories(ds_hub SYSTEM PRIVATE ${Curl_INCLUDE_DIRS})

add_library(ds_import STATIC ${import_sources})
target_link_libraries(ds_import PUBLIC ds_infer ds_models ds_pytorch_files PRIVATE ds_hub nlohmann_json::nlohmann_json yaml-cpp)
