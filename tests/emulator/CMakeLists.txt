# One library that stands in for the driver, NVRTC, cuFFT, cuBLAS and a profiler. It is never installed.
find_package(Boost REQUIRED COMPONENTS context)

add_custom_command(OUTPUT device.inc DEPENDS device.cuh block_state.hpp
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/device.inc
                           -P ${PROJECT_SOURCE_DIR}/tools/package/embed.cmake
                           -- block_state.hpp device.cuh
                   WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
add_custom_target(emulator_texts DEPENDS device.inc)
add_dependencies(embedded_texts emulator_texts)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(emulator MODULE ${sources})
add_dependencies(emulator emulator_texts)
compile_in_batches(emulator 2)
set_target_properties(emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
target_include_directories(emulator PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# The sanitizers cannot follow its fibers.
target_compile_options(emulator PRIVATE -fno-sanitize=all -idirafter ${cuda_headers})
target_link_libraries(emulator PRIVATE bifrost Boost::context fmt::fmt ${CMAKE_DL_LIBS})
foreach(name libcuda.so.1 libnvrtc.so.13 libcufft.so.12 libcublas.so.13)
  add_custom_command(TARGET emulator POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                     libemulator.so ${PROJECT_BINARY_DIR}/emulator/${name})
endforeach()
