# An op's folder holds its arguments (<op>.h) and each back end's code (cpu*.cpp, cuda*.cu).

ds_library(ds_kernels SOURCES base/*.cpp base/cpu/*.cpp */cpu*.cpp PUBLIC ds_common PRIVATE ds_highway)
target_compile_definitions(ds_kernels PUBLIC DS_WITH_CUDA=$<BOOL:${DS_WITH_CUDA}>)
set_source_files_properties(base/gpu_link.cpp PROPERTIES COMPILE_DEFINITIONS DS_WITH_NCCL=$<BOOL:${DS_WITH_NCCL}>)
ds_vectorise(ds_kernels)
target_compile_options(ds_kernels PRIVATE -fno-trapping-math)

if(CMAKE_UNITY_BUILD)
  # A Highway source includes itself once for each instruction set, so those are joined in a file that does the same.
  get_target_property(cpu_sources ds_kernels SOURCES)
  set(includes)
  foreach(source ${cpu_sources})
    file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
    if(includes_itself)
      list(REMOVE_ITEM cpu_sources ${source})
      string(APPEND includes "#include \"${source}\"  // NOLINT\n")
    endif()
  endforeach()
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/highway_unity.cpp)
  set(name_itself "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${joined}\"\n")
  file(CONFIGURE OUTPUT ${joined} CONTENT "${name_itself}#include <hwy/foreach_target.h>\n${includes}${name_itself}" @ONLY)
  set_target_properties(ds_kernels PROPERTIES SOURCES "${cpu_sources};${joined}")
  set_source_files_properties(${joined} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# Every program links ds_cuda; simulator tests link the simulator's build of the same sources instead.
add_library(ds_cuda INTERFACE)
if(DS_WITH_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS base/cuda/*.cpp base/cuda/*.cu */cuda*.cpp */cuda*.cu)
  if(NOT DS_WITH_NCCL)
    list(FILTER cuda_sources EXCLUDE REGEX "/nccl_[^/]*$")
  endif()
  set_property(GLOBAL PROPERTY DS_CUDA_SOURCES ${cuda_sources})

  # CMake joins CUDA sources by itself only from 3.31.
  if(CMAKE_UNITY_BUILD)
    set(includes ${cuda_sources})
    list(FILTER includes INCLUDE REGEX "\\.cu$")
    list(REMOVE_ITEM cuda_sources ${includes})
    list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
    string(CONCAT includes ${includes})
    file(CONFIGURE OUTPUT unity.cu CONTENT "${includes}" @ONLY)
    list(APPEND cuda_sources ${CMAKE_CURRENT_BINARY_DIR}/unity.cu)
  endif()

  # Objects rather than an archive, because they and ds_kernels call each other.
  add_library(ds_cuda_objects OBJECT ${cuda_sources})
  target_link_libraries(ds_cuda_objects PRIVATE ds_kernels ds_cuda_headers)
  target_link_libraries(ds_cuda INTERFACE $<TARGET_OBJECTS:ds_cuda_objects> ds_kernels CUDA::cudart_static)
endif()
