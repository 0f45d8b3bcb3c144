cmake_minimum_required(VERSION 3.25)
project(dsengine VERSION 0.1.0 LANGUAGES CXX)

option(DS_BUILD_TESTS "Build the tests" ON)
option(DS_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)

# Each folder may use only those above it.
add_subdirectory(common)
add_subdirectory(kernels)
add_subdirectory(data)
add_subdirectory(engine)
add_subdirectory(models)
add_subdirectory(tools)

if(DS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
