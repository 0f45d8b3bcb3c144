ds_library(ds_cli SOURCES cli/*.cpp PUBLIC ds_infer PRIVATE CLI11::CLI11 yaml-cpp)
target_compile_definitions(ds_cli PRIVATE DS_VERSION="${PROJECT_VERSION}")

# A program's code is an object library, ds_<name>_program, so that tests can also link it against the simulator.
function(ds_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(ds_${name}_program OBJECT ${sources})
  target_link_libraries(ds_${name}_program PUBLIC ds_cli ds_import ${ARGN} PRIVATE nlohmann_json::nlohmann_json)
  add_executable(dsengine-${name})
  target_link_libraries(dsengine-${name} PRIVATE ds_${name}_program ds_cuda)
  set_target_properties(dsengine-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS dsengine-${name})
endfunction()

ds_program(train ds_train)
ds_program(eval ds_infer)
ds_program(diarize ds_infer)
ds_program(bench ds_train)
ds_program(data ds_data)
