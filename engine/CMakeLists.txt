ds_library(ds_lm SOURCES lm/*.cpp PUBLIC ds_common)
ds_library(ds_decode_options SOURCES decode/options/*.cpp PUBLIC ds_common)

ds_library(ds_engine SOURCES core/*.cpp ops/*.cpp nn/*.cpp optim/*.cpp io/*.cpp decode/*.cpp decode/transducer/*.cpp
           PUBLIC ds_kernels ds_lm ds_decode_options PRIVATE nlohmann_json::nlohmann_json)
ds_library(ds_metrics SOURCES metrics/*.cpp PUBLIC ds_data)
ds_library(ds_model SOURCES model/*.cpp PUBLIC ds_engine ds_data PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)

file(GLOB comm_sources CONFIGURE_DEPENDS comm/*.cpp)
if(NOT DS_WITH_MPI)
  list(FILTER comm_sources EXCLUDE REGEX "/mpi_[^/]*$")
endif()
ds_library(ds_comm SOURCES ${comm_sources} PUBLIC ds_engine Threads::Threads)
set_source_files_properties(comm/sum.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_compile_definitions(ds_comm PRIVATE DS_WITH_MPI=$<BOOL:${DS_WITH_MPI}>)
if(DS_WITH_MPI)
  target_include_directories(ds_comm SYSTEM PRIVATE ${OpenMpi_INCLUDE_DIRS})
  target_compile_definitions(ds_comm PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(ds_comm PRIVATE ${CMAKE_DL_LIBS})
endif()

ds_library(ds_report SOURCES report/*.cpp PUBLIC ds_common)
ds_embed_text(ds_report report/style.css)

ds_library(ds_infer_options SOURCES infer/options/*.cpp PUBLIC ds_common)

# Inference does not know training.
ds_library(ds_infer SOURCES runner/*.cpp infer/*.cpp infer/clustering/*.cpp
           PUBLIC ds_comm ds_model ds_metrics ds_infer_options PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
ds_library(ds_train SOURCES train/*.cpp train/*/*.cpp PUBLIC ds_infer ds_report
           PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
ds_embed_text(ds_train train/report/page.html)
