# Apache Arrow's libparquet, which is optional: from its own package, as conda-forge has it, or from Apache's wheel, which
# tools/install_packages.sh unpacks.

if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache $ENV{XDG_CACHE_HOME})
else()
  set(user_cache $ENV{HOME}/.cache)
endif()
set(DS_PYARROW ${user_cache}/dsengine/arrow/pyarrow CACHE PATH "The folder of an unpacked pyarrow wheel")

file(GLOB wheel_libraries ${DS_PYARROW}/libparquet.so.* ${DS_PYARROW}/libarrow.so.*)
if(CMAKE_CROSSCOMPILING)
  return()
elseif(wheel_libraries)
  add_library(ds_arrow INTERFACE IMPORTED)
  target_include_directories(ds_arrow INTERFACE ${DS_PYARROW}/include)
  target_link_libraries(ds_arrow INTERFACE ${wheel_libraries})
else()
  find_package(Parquet QUIET)
  if(NOT Parquet_FOUND)
    message(STATUS "Apache Arrow was not found: Parquet files will not be read")
    return()
  endif()
  add_library(ds_arrow ALIAS Parquet::parquet_shared)
endif()
# Programs look for our library over it there.
list(APPEND CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
