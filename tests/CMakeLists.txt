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

if(cuda_headers)
  add_subdirectory(emulator)
  add_dependencies(bifrost_tests emulator)
endif()
