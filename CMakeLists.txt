cmake_minimum_required(VERSION 3.22)
project(dsengine VERSION 0.1.0 DESCRIPTION "Trains, evaluates and serves speech models" LANGUAGES CXX)

option(DS_BUILD_TESTS "Build the tests" ON)
option(DS_FUZZ "Build the libFuzzer targets, as tests/fuzz.sh does" OFF)
option(DS_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Parquet.cmake)
include(cmake/Cuda.cmake)

set(DS_RECIPES_FROM_PROGRAMS ../share/dsengine/recipes)

# Each folder may use only those above it.
add_subdirectory(common)
add_subdirectory(hub)
add_subdirectory(kernels)
add_subdirectory(data)
add_subdirectory(engine)
add_subdirectory(models)
add_subdirectory(tools)
include(cmake/Python.cmake)
include(cmake/Package.cmake)

if(DS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
