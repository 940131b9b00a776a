find_package(CLI11 REQUIRED)
pkg_check_modules(CURSES REQUIRED IMPORTED_TARGET ncursesw)

# The baselines in Python travel inside the command, as string literals.
embed_texts(${CMAKE_CURRENT_BINARY_DIR}/bench_scripts.inc tools/bench *.py)
add_custom_target(bench_scripts DEPENDS bench_scripts.inc)
add_dependencies(embedded_texts bench_scripts)

# Optimising the parser of arguments any further would only slow the build.
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_library(command_lines OBJECT ${sources})
target_compile_options(command_lines PRIVATE -O1)
target_link_libraries(command_lines PRIVATE bifrost fmt::fmt CLI11::CLI11)
compile_in_batches(command_lines 2)

file(GLOB sources CONFIGURE_DEPENDS command/*.cpp bench/*.cpp doctor/*.cpp monitor/*.cpp)
add_executable(bifrost_command ${sources})
add_dependencies(bifrost_command bench_scripts modules)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(bifrost_command PROPERTIES OUTPUT_NAME bifrost
                                                 INSTALL_RPATH "$ORIGIN/${library_from_command}")
target_include_directories(bifrost_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bifrost_command PRIVATE bifrost command_lines fmt::fmt boost_headers
                                              PkgConfig::FFTW PkgConfig::HIGHWAY PkgConfig::HWLOC
                                              PkgConfig::SNDFILE PkgConfig::CAIRO PkgConfig::CURSES)

target_precompile_headers(bifrost_command PRIVATE ${common_headers})
compile_in_batches(bifrost_command 2)

# The command acts as the monitor whose name it is called by.
set(monitors like_top like_bmon like_ps like_pmap pipeline2dot getirq setirq getsiblings)
list(TRANSFORM monitors PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
foreach(monitor IN LISTS monitors)
  file(CREATE_LINK bifrost ${monitor} SYMBOLIC)
endforeach()

include(package/install.cmake)
