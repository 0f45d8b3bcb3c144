# libFuzzer targets, one for each source here. tests/fuzz.sh builds them, with clang; other builds only let the lint see them.
file(GLOB fuzz_targets CONFIGURE_DEPENDS *.cpp)
if(NOT DS_FUZZ)
  add_library(ds_fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_targets})
  target_link_libraries(ds_fuzz_targets PRIVATE ds_engine)
  set_target_properties(ds_fuzz_targets PROPERTIES UNITY_BUILD OFF)
  return()
endif()

# The parsers and what they call, without the rest of their libraries, which would take minutes to instrument.
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
set(root ${PROJECT_SOURCE_DIR})
file(GLOB text_parsers CONFIGURE_DEPENDS ${root}/common/*.cpp ${root}/data/kaldi/*.cpp ${root}/data/manifests/*manifest.cpp
     ${root}/data/manifests/json_*.cpp ${root}/data/manifests/csv_reader.cpp ${root}/data/manifests/paths.cpp
     ${root}/data/text/text_*.cpp ${root}/data/text/unicode.cpp ${root}/data/text/transcript_file.cpp ${root}/data/text/letter_case.cpp
     ${root}/data/text/punctuation.cpp ${root}/data/diarization/rttm.cpp
     ${root}/data/diarization/turns.cpp ${root}/data/audio/folder.cpp)
file(GLOB model_parsers CONFIGURE_DEPENDS ${root}/engine/io/*.cpp ${root}/engine/io/pytorch/*.cpp ${root}/engine/lm/*.cpp
     ${root}/engine/core/shape.cpp)

foreach(group text_parsers model_parsers)
  add_library(ds_fuzzed_${group} STATIC ${${group}})
  target_link_libraries(ds_fuzzed_${group} PUBLIC fmt::fmt PkgConfig::Utf8Proc PkgConfig::XxHash PkgConfig::Zip ZLIB::ZLIB)
  target_compile_definitions(ds_fuzzed_${group} PUBLIC DS_WITH_CUDA=0)
endforeach()

add_custom_target(fuzzers)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ds_fuzzed_model_parsers ds_fuzzed_text_parsers)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
