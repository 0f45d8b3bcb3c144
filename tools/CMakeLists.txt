# What every program has knows nothing of the engine. Those that run the engine's ranks themselves add ds_cli.
file(GLOB console_sources CONFIGURE_DEPENDS cli/*.cpp cli/peers/*.cpp)
list(FILTER console_sources EXCLUDE REGEX "/(compute|recipe|shared_work)\\.cpp$")
add_library(ds_console STATIC ${console_sources})
target_link_libraries(ds_console PUBLIC ds_common PRIVATE CLI11::CLI11 ds_hub)
target_compile_definitions(ds_console PRIVATE DS_VERSION="${PROJECT_VERSION}")
ds_embed_text(ds_console cli/completion.sh)
ds_library(ds_cli SOURCES cli/compute.cpp cli/recipe.cpp cli/shared_work.cpp PUBLIC ds_console ds_infer
           PRIVATE yaml-cpp PkgConfig::XxHash)

# The build folder is laid out as an installation is, so recipes are found by name there too.
target_compile_definitions(ds_cli PRIVATE DS_RECIPES_FROM_PROGRAMS="${DS_RECIPES_FROM_PROGRAMS}")
get_filename_component(recipes ${PROJECT_BINARY_DIR}/bin/${DS_RECIPES_FROM_PROGRAMS} ABSOLUTE)
get_filename_component(shared_files ${recipes} DIRECTORY)
file(MAKE_DIRECTORY ${shared_files})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/data/recipes ${recipes} SYMBOLIC)

function(ds_install_program name)
  set_target_properties(dsengine-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set_property(GLOBAL APPEND PROPERTY DS_PROGRAMS dsengine-${name})
endfunction()

# A program's code is an object library, ds_<name>_program, so that tests can also link it against the simulator.
function(ds_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(ds_${name}_program OBJECT ${sources})
  target_link_libraries(ds_${name}_program PUBLIC ds_cli ds_models ${ARGN} PRIVATE nlohmann_json::nlohmann_json)
  add_executable(dsengine-${name})
  target_link_libraries(dsengine-${name} PRIVATE ds_${name}_program ds_cuda)
  ds_install_program(${name})
endfunction()

ds_program(train ds_train ds_hub)
ds_program(eval ds_infer ds_report ds_hub)
ds_embed_text(ds_eval_program eval/error_page.html)
ds_embed_text(ds_eval_program eval/word_errors.html)
ds_program(diarize ds_infer)
ds_program(bench ds_train)
ds_program(data ds_data)
ds_program(convert)

add_subdirectory(capi)
ds_library(ds_client SOURCES client/*.cpp PUBLIC ds_capi_headers ds_console ds_decode_options ds_infer_options
           PRIVATE ds_data nlohmann_json::nlohmann_json)

# A program that leaves the work to libdsengine.so, as any other user of it does.
function(ds_client_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(dsengine-${name} ${sources})
  target_link_libraries(dsengine-${name} PRIVATE ds_client dsengine ${ARGN})
  ds_install_program(${name})
endfunction()

ds_client_program(transcribe ds_data)  # for folders, text files and live audio
ds_library(ds_http SOURCES serve/http/*.cpp PUBLIC ds_common PRIVATE Boost::headers)
ds_client_program(serve ds_data ds_http nlohmann_json::nlohmann_json)
ds_embed_text(dsengine-serve serve/serve_page.html)
ds_embed_text(dsengine-serve serve/capture.js)
