# The Python package is python/dsengine with an installation inside it. pyproject.toml builds it.

# PYTHONPATH=build/python gives the same from the checkout.
set(package ${PROJECT_BINARY_DIR}/python/dsengine)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS python/dsengine/*.py python/dsengine/py.typed)
foreach(path ${modules} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

if(NOT SKBUILD)
  return()
endif()
set_target_properties(dsengine PROPERTIES VERSION 0 INSTALL_RPATH $ORIGIN)  # a wheel would hold a copy for each link
if(TARGET dsengine_parquet)
  set_target_properties(dsengine_parquet PROPERTIES INSTALL_RPATH $ORIGIN/../../pyarrow)
endif()

# auditwheel bundles only what is linked. So each library that is loaded on first use gets an empty one that links it,
# which is opened where the system lacks its own.
option(DS_BUNDLE "Make the wheel self-contained, as tools/wheel/build.sh does" OFF)
if(DS_BUNDLE)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  foreach(library Archive Curl Ffmpeg)
    string(TOLOWER dsengine_${library} name)
    add_library(${name} MODULE ${PROJECT_BINARY_DIR}/empty.cpp)
    target_link_options(${name} PRIVATE LINKER:--no-as-needed)
    target_link_libraries(${name} PRIVATE ${${library}_LINK_LIBRARIES})
    install(TARGETS ${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endforeach()
endif()
