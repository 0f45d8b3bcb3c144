# An architecture's importer is in its folder, and is compiled with the code that all importers share.
file(GLOB network_sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER network_sources EXCLUDE REGEX "/(import|open)/[^/]*$|/(import[^/]*|export|family)\\.cpp$")
add_library(ds_networks STATIC ${network_sources})
target_link_libraries(ds_networks PUBLIC ds_model ds_infer_options)

ds_library(ds_pytorch_files SOURCES import/pytorch/*.cpp PUBLIC ds_engine PRIVATE PkgConfig::Zip)
ds_library(ds_models SOURCES *.cpp import/*.cpp open/*.cpp */import*.cpp */export.cpp */family.cpp
           PUBLIC ds_networks ds_pytorch_files PRIVATE ds_hub nlohmann_json::nlohmann_json yaml-cpp)
