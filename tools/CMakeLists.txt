find_package(CLI11 REQUIRED)

# The baselines in Python travel inside the command, as string literals.
embed_texts(${CMAKE_CURRENT_BINARY_DIR}/bench_scripts.inc tools/bench *.py)
add_custom_target(bench_scripts DEPENDS bench_scripts.inc)
add_dependencies(embedded_texts bench_scripts)

file(GLOB sources CONFIGURE_DEPENDS command/*.cpp bench/*.cpp doctor/*.cpp)
add_executable(bifrost_command ${sources})
add_dependencies(bifrost_command bench_scripts)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(bifrost_command PROPERTIES OUTPUT_NAME bifrost
                                                 INSTALL_RPATH "$ORIGIN/${library_from_command}")
target_include_directories(bifrost_command PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bifrost_command PRIVATE bifrost fmt::fmt CLI11::CLI11 Boost::headers
                                              PkgConfig::FFTW PkgConfig::HIGHWAY PkgConfig::HWLOC
                                              PkgConfig::SNDFILE PkgConfig::CAIRO)

target_precompile_headers(bifrost_command PRIVATE ${common_headers})
compile_in_batches(bifrost_command 2)
set_source_files_properties(command/main.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

include(package/install.cmake)
