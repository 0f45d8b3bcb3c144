# The installed headers.
add_library(ds_capi_headers INTERFACE)
target_include_directories(ds_capi_headers INTERFACE include)

# The library's code is an object library, so that tests can also link it against the simulator.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ds_capi_objects OBJECT ${sources})
target_link_libraries(ds_capi_objects PUBLIC ds_capi_headers ds_models ds_infer)
target_compile_definitions(ds_capi_objects PRIVATE DS_VERSION="${PROJECT_VERSION}")

add_library(dsengine SHARED)
target_include_directories(dsengine INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(dsengine PRIVATE ds_capi_objects ds_cuda)
# A change that breaks programs built against an earlier release needs a new SOVERSION.
set_target_properties(dsengine PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(dsengine PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--as-needed)
