ds_library(ds_engine SOURCES core/*.cpp ops/*.cpp nn/*.cpp optim/*.cpp io/*.cpp decode/*.cpp metrics/*.cpp
           PUBLIC ds_kernels PRIVATE nlohmann_json::nlohmann_json)

# Only these two know the input pipeline, and inference does not know training.
ds_library(ds_infer SOURCES infer/*.cpp PUBLIC ds_engine ds_data PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
ds_library(ds_train SOURCES train/*.cpp PUBLIC ds_infer PRIVATE nlohmann_json::nlohmann_json)
