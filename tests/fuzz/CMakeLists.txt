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
set(text_parsers common/* data/kaldi/* data/diarization/rttm data/diarization/turns
    data/audio/audio_file data/audio/byte_source data/audio/channel_meter data/audio/codec data/audio/decoder
    data/audio/demuxer data/audio/ffmpeg data/audio/folder data/audio/media_file data/audio/resample data/audio/restarts
    data/audio/sound_file data/audio/truncation
    data/manifests/*manifest data/manifests/json_* data/manifests/csv_reader data/manifests/paths
    data/manifests/columns data/manifests/row_channel data/manifests/kaldi_directory data/manifests/pipes
    data/manifests/shell data/text/* data/timed/* data/diarization/timed_turns data/transcripts/*
    tools/serve/multipart)
set(model_parsers engine/core/shape engine/core/host_tensor kernels/base/dtype kernels/base/cpu/convert
    engine/io/element_type engine/io/file_kind engine/io/safetensors engine/io/stored_tensors
    models/import/pytorch/* engine/lm/*)

foreach(group text_parsers model_parsers)
  list(TRANSFORM ${group} REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
  ds_library(ds_fuzzed_${group} SOURCES ${${group}}
             PRIVATE ds_highway ds_sentencepiece PkgConfig::SndFile PkgConfig::Soxr)
  target_link_libraries(ds_fuzzed_${group} PUBLIC fmt::fmt PkgConfig::Icu PkgConfig::XxHash PkgConfig::Zip ZLIB::ZLIB
                        PkgConfig::Expat ${Csv_LIBRARY})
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
