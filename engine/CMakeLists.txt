ds_library(ds_engine SOURCES core/*.cpp ops/*.cpp nn/*.cpp optim/*.cpp io/*.cpp decode/*.cpp metrics/*.cpp
           PUBLIC ds_kernels PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
