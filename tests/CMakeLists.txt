find_package(GTest REQUIRED)
include(GoogleTest)

ds_library(ds_test_support SOURCES support/*.cpp PUBLIC ds_common GTest::gtest GTest::gmock PRIVATE ZLIB::ZLIB)
target_compile_definitions(ds_test_support PRIVATE DS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# GoogleTest is slow to optimise, and only tests with arithmetic of their own gain from it.
set(optimised $<BOOL:$<TARGET_PROPERTY:DS_DOES_ARITHMETIC>>)
target_compile_options(ds_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:$<IF:${optimised},-O1,-O0>>)

# ds_tests(name SOURCES glob... LIBRARIES target...): a program of tests that need no GPU.
function(ds_tests name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} ds_test_support GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT DSENGINE_INDEX_FOLDER=${PROJECT_BINARY_DIR}/index)
endfunction()

ds_tests(common_tests SOURCES common/*.cpp LIBRARIES ds_common)
ds_tests(cpu_kernel_tests SOURCES kernels/cpu/*.cpp LIBRARIES ds_kernels ds_cuda ds_highway)
ds_tests(decode_tests SOURCES engine/decode/*.cpp engine/lm/*.cpp LIBRARIES ds_infer ds_cuda)
ds_tests(data_tests SOURCES data/*.cpp engine/metrics/*.cpp
         LIBRARIES ds_metrics ds_engine ds_cuda ds_highway nlohmann_json::nlohmann_json)

# Tests that run on each device. They link no CUDA back end, so that the simulator can run the same objects.
ds_library(ds_device_support SOURCES support/device/*.cpp PUBLIC ds_infer ds_models ds_test_support
           PRIVATE nlohmann_json::nlohmann_json)
file(GLOB device_test_sources CONFIGURE_DEPENDS engine/comm/*.cpp engine/ops/*.cpp engine/optim/*.cpp
     engine/runner/*.cpp models/*.cpp support/golden/*.cpp)
add_library(ds_device_tests OBJECT ${device_test_sources})
target_link_libraries(ds_device_tests PUBLIC ds_models ds_train ds_device_support PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(ds_test_support ds_device_support ds_device_tests cpu_kernel_tests PROPERTIES DS_DOES_ARITHMETIC ON)

add_executable(device_tests)
target_link_libraries(device_tests PRIVATE ds_device_tests ds_cuda GTest::gtest_main)
gtest_discover_tests(device_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER "-*/cuda")
gtest_discover_tests(device_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER "*/cuda" PROPERTIES LABELS cuda)

# The multi-rank tests alone, for the ThreadSanitizer build.
file(GLOB rank_test_sources CONFIGURE_DEPENDS engine/comm/*.cpp engine/runner/*.cpp)
add_executable(rank_tests EXCLUDE_FROM_ALL ${rank_test_sources})
target_link_libraries(rank_tests PRIVATE ds_models ds_train ds_device_support ds_cuda GTest::gtest_main)
set_target_properties(rank_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# That build optimises only what a step spends its time in.
foreach(target ds_common ds_kernels ds_signal ds_data ds_engine ds_comm ds_networks)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Sanitized>:-O1>)
endforeach()

ds_tests(engine_tests SOURCES kernels/base/*.cpp engine/core/*.cpp engine/infer/*.cpp engine/train/*.cpp
         LIBRARIES ds_train ds_models ds_cuda)

ds_library(ds_program_support SOURCES tools/support/*.cpp PUBLIC ds_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(ds_program_support PRIVATE DS_BINARY_DIR="${PROJECT_BINARY_DIR}")
ds_tests(program_tests SOURCES tools/*.cpp LIBRARIES ds_program_support ds_console ds_infer ds_models ds_cuda)
get_property(programs GLOBAL PROPERTY DS_PROGRAMS)
add_dependencies(program_tests ${programs})

ds_tests(import_tests SOURCES models/import/*.cpp LIBRARIES ds_program_support ds_models ds_infer ds_cuda PkgConfig::Zip)
add_dependencies(import_tests dsengine-convert dsengine-eval dsengine-diarize dsengine-train)

# Through libdsengine.so. The engine is linked too, to make models and to say what the answers must be.
ds_tests(library_tests SOURCES tools/library/*.cpp
         LIBRARIES dsengine ds_client ds_program_support ds_device_support ds_cuda)
add_dependencies(library_tests dsengine-bench dsengine-transcribe)

add_executable(library_thread_tests EXCLUDE_FROM_ALL tools/library/threads_test.cpp)
target_link_libraries(library_thread_tests PRIVATE dsengine ds_program_support ds_device_support ds_cuda GTest::gtest_main)
set_target_properties(library_thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# These play a program's client or server, which Python does in few words.
foreach(suite serve_test.Routes serve_test.Guards serve_test.Load serve_test.Page hub_test.Downloads
              hub_test.Faults hub_test.Settings serve_media_test serve_sites_test serve_openai_test serve_live_test
              serve_forms_test package_test help_test manual_test)
  add_test(NAME ${suite} COMMAND python3 -B -m unittest ${suite} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tools/python)
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT DSENGINE_PROGRAMS=${PROJECT_BINARY_DIR}/bin)
endforeach()

add_test(NAME Package.WorksWhereItIsUnpacked COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/package_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Package.WorksWhereItIsUnpacked PROPERTIES COST 10)
# Only so that the lint sees it.
add_library(ds_example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/transcribe.cpp)
target_link_libraries(ds_example PRIVATE ds_capi_headers)

add_subdirectory(fuzz)

if(DS_WITH_CUDA)
  add_subdirectory(kernels/cuda)
  add_subdirectory(cuda_sim)
  add_test(NAME GpuKit.PacksMovesAndRuns COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/gpu_kit_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(GpuKit.PacksMovesAndRuns PROPERTIES COST 10)
endif()

if(DS_WITH_MPI)
  add_subdirectory(tools/mpi)
endif()
