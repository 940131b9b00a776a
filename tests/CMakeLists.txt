find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp core/*.cpp rings/*.cpp blocks/*.cpp)
add_executable(bifrost_tests ${sources})
target_compile_options(bifrost_tests PRIVATE -O1)
compile_in_batches(bifrost_tests 2)
add_dependencies(bifrost_tests modules)
target_precompile_headers(bifrost_tests PRIVATE ${common_headers} <gmock/gmock.h>)
target_link_libraries(bifrost_tests PRIVATE bifrost GTest::gmock rapidcheck fmt::fmt
                                            PkgConfig::HIGHWAY)

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_executable(bifrost_fuzz ${fuzz_sources})
target_compile_options(bifrost_fuzz PRIVATE -O1)
compile_in_batches(bifrost_fuzz 2)
add_dependencies(bifrost_fuzz modules)
target_link_libraries(bifrost_fuzz PRIVATE bifrost fmt::fmt)
if(BIFROST_SANITIZE MATCHES fuzzer)
  target_compile_definitions(bifrost_fuzz PRIVATE BIFROST_LIBFUZZER)
  target_link_options(bifrost_fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_library(stall MODULE soak/stall.c)

add_executable(c_array_test c/array_test.c)
set_target_properties(c_array_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
target_link_libraries(c_array_test PRIVATE bifrost)
add_dependencies(c_array_test modules)

if(cuda_headers)
  add_subdirectory(emulator)
  add_dependencies(bifrost_tests emulator)
endif()
