find_package(CLI11 REQUIRED)

# The GNU Radio baseline travels inside the command, as a string literal.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/bench/gnuradio_spectrometer.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(READ ${script} script_text)
file(CONFIGURE OUTPUT gnuradio_spectrometer.inc CONTENT "R\"python(@script_text@)python\"\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS command/*.cpp bench/*.cpp)
add_executable(bifrost_command ${sources})
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(bifrost_command PROPERTIES OUTPUT_NAME bifrost
                                                 INSTALL_RPATH "$ORIGIN/${library_from_command}")
target_include_directories(bifrost_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bifrost_command PRIVATE bifrost fmt::fmt CLI11::CLI11 Boost::headers
                                              PkgConfig::FFTW)
set_source_files_properties(command/main.cpp PROPERTIES
  COMPILE_DEFINITIONS "BIFROST_VERSION=\"${PROJECT_VERSION}\"" COMPILE_OPTIONS -O1)

include(package/install.cmake)
