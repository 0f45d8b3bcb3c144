ds_library(ds_lm SOURCES lm/*.cpp PUBLIC ds_common)
ds_library(ds_decode_options SOURCES decode/options/*.cpp PUBLIC ds_common)

ds_library(ds_engine SOURCES core/*.cpp ops/*.cpp nn/*.cpp optim/*.cpp io/*.cpp decode/*.cpp metrics/*.cpp
           PUBLIC ds_kernels ds_lm ds_decode_options PRIVATE nlohmann_json::nlohmann_json)
ds_library(ds_pytorch_files SOURCES io/pytorch/*.cpp PUBLIC ds_engine PRIVATE PkgConfig::Zip)

ds_library(ds_comm SOURCES comm/*.cpp PUBLIC ds_engine Threads::Threads)
set_source_files_properties(comm/sum.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_compile_definitions(ds_comm PRIVATE DS_WITH_MPI=$<BOOL:${DS_WITH_MPI}>)
if(DS_WITH_MPI)
  target_sources(ds_comm PRIVATE comm/mpi/cluster.cpp comm/mpi/library.cpp)
  target_include_directories(ds_comm SYSTEM PRIVATE ${OpenMpi_INCLUDE_DIRS})
  target_compile_definitions(ds_comm PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(ds_comm PRIVATE ${CMAKE_DL_LIBS})
endif()

ds_library(ds_report SOURCES report/*.cpp PUBLIC ds_common)
ds_embed_text(ds_report report/style.css)

ds_library(ds_infer_options SOURCES infer/options/*.cpp PUBLIC ds_common)

# Only these two know the input pipeline, and inference does not know training.
ds_library(ds_infer SOURCES runner/*.cpp infer/*.cpp PUBLIC ds_comm ds_data ds_infer_options
           PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
ds_library(ds_train SOURCES train/*.cpp train/report/*.cpp PUBLIC ds_infer ds_report
           PRIVATE nlohmann_json::nlohmann_json PkgConfig::XxHash)
ds_embed_text(ds_train train/report/page.html)
