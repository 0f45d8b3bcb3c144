# Language level, warnings, the compiler cache, and the helper that declares our libraries.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)  # a unity build joins all of a target
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(DS_CCACHE ccache)
if(DS_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${DS_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${DS_CCACHE})
endif()

# Designated initialisers leave optional kernel arguments out on purpose.
set(DS_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND DS_WARNINGS -Wno-subobject-linkage)  # GCC takes a joined source for a header
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  list(APPEND DS_WARNINGS -Wno-dangling-reference)  # it suspects every reference from a call with a temporary argument
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  list(APPEND DS_WARNINGS -Wno-deprecated-declarations)  # it blames us for what libstdc++ 12's stable_sort calls
endif()
if(DS_WERROR)
  list(APPEND DS_WARNINGS -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${DS_WARNINGS}>")

# A multiply-add is fused only where the source says so. Otherwise a loop's body and its remainder could round
# differently, and a frame's result would depend on its place in the batch.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno;-fno-semantic-interposition>")
include_directories(${PROJECT_SOURCE_DIR})

# ds_library(name SOURCES glob... [PUBLIC target...] [PRIVATE target...])
# Sources are found by pattern, so that adding an op, a layer or a model means adding files.
function(ds_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# For targets that do the arithmetic. GCC vectorises loops of unknown length only at this level. The build type Edit
# optimises nothing else.
function(ds_vectorise)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release,Edit>:-O3>)
    # At this level GCC 12 sees an overflow in fmt's parser where there is none.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
  endforeach()
endfunction()

# ds_embed_text(target dir/NAME): the target's sources can include "NAME.inc", which is that file as a string literal.
function(ds_embed_text target path)
  get_filename_component(name ${path} NAME)
  file(READ ${path} text)
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"text(@text@)text\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
