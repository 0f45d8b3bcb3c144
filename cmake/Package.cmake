# What is installed is what users may rely on. Every path in it is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)

get_property(programs GLOBAL PROPERTY DS_PROGRAMS)
file(RELATIVE_PATH library_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_programs}")
install(TARGETS ${programs})
install(TARGETS dsengine EXPORT dsengine INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY tools/capi/include/dsengine TYPE INCLUDE)
install(DIRECTORY data/recipes DESTINATION ${CMAKE_INSTALL_BINDIR}/${DS_RECIPES_FROM_PROGRAMS}/..)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dsengine)
install(EXPORT dsengine NAMESPACE dsengine:: FILE dsengineConfig.cmake DESTINATION ${config_folder})
write_basic_package_version_file(dsengineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/dsengineConfigVersion.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/dsengine.pc.in dsengine.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dsengine.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY ${PROJECT_DESCRIPTION})
set(CPACK_PACKAGE_DESCRIPTION "Programs and a C library for speech recognition and diarization, on CPUs and NVIDIA GPUs.")
set(CPACK_PACKAGE_CONTACT "The dsengine maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME dsengine-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION sound)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded on first use.
string(REGEX MATCH "^[0-9]+" ffmpeg_release ${Ffmpeg_libavformat_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS libavformat${ffmpeg_release})
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libarchive13, libcurl4, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
include(CPack)
