# An op's folder holds its arguments (<op>.h) and each back end's code (cpu*.cpp, cuda*.cu).

ds_library(ds_kernels SOURCES base/*.cpp base/cpu/*.cpp */cpu*.cpp PUBLIC ds_common PRIVATE PkgConfig::Highway)
target_compile_definitions(ds_kernels PUBLIC DS_WITH_CUDA=$<BOOL:${DS_WITH_CUDA}>)

# Every program links ds_cuda; simulator tests link the simulator's build of the same sources instead.
add_library(ds_cuda INTERFACE)
if(DS_WITH_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS base/cuda/*.cpp base/cuda/*.cu */cuda*.cpp */cuda*.cu)
  set_property(GLOBAL PROPERTY DS_CUDA_SOURCES ${cuda_sources})

  # Objects rather than an archive, because they and ds_kernels call each other.
  add_library(ds_cuda_objects OBJECT ${cuda_sources})
  target_link_libraries(ds_cuda_objects PRIVATE ds_kernels ds_cuda_headers)
  target_link_libraries(ds_cuda INTERFACE $<TARGET_OBJECTS:ds_cuda_objects> ds_kernels CUDA::cudart_static)
endif()
