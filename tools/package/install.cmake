include(CMakePackageConfigHelpers)

install(TARGETS bifrost EXPORT bifrost)
install(TARGETS bifrost_command)
install(PROGRAMS ${monitors} TYPE BIN)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/examples/pipelines DESTINATION ${CMAKE_INSTALL_DATADIR}/bifrost)

# The public headers are array.h, bifrost.hpp and whatever that includes.
install(FILES ${PROJECT_SOURCE_DIR}/blocks/bifrost.hpp ${PROJECT_SOURCE_DIR}/core/c/array.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/bifrost)
set(unread blocks/bifrost.hpp)
set(public_headers)
while(unread)
  list(POP_FRONT unread header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${header})
  file(STRINGS ${PROJECT_SOURCE_DIR}/${header} included REGEX "^#include <bifrost/")
  list(TRANSFORM included REPLACE "^#include <bifrost/(.*)>" "\\1")
  list(REMOVE_ITEM included ${public_headers} "")
  list(APPEND public_headers ${included})
  list(APPEND unread ${included})
endwhile()
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${PROJECT_SOURCE_DIR}/${header}
          DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/bifrost/${folder})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/bifrost)
install(EXPORT bifrost NAMESPACE bifrost:: FILE bifrost-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(bifrost-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES package/bifrost-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/bifrost-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
configure_file(package/bifrost.pc.in bifrost.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/bifrost.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
