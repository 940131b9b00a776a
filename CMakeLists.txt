cmake_minimum_required(VERSION 3.25)
file(STRINGS core/host/version.hpp version REGEX "define BIFROST_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(bifrost VERSION ${version} LANGUAGES CXX C
        DESCRIPTION "Real-time stream processing for radio telescopes")

option(BIFROST_TESTS "Build the tests and examples" OFF)
option(BIFROST_PYTHON "Build the Python package, which needs nanobind" OFF)
option(BIFROST_CUDA "Build the CUDA back end, if there is a toolkit" ON)
set(BIFROST_CUDA_HOME "" CACHE PATH "The CUDA Toolkit, if it is not in a usual place")
option(BIFROST_WERROR "Treat compiler warnings as errors" OFF)
set(BIFROST_SANITIZE "" CACHE STRING "Sanitizers, such as thread or address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where the library goes, within the prefix")
include(GNUInstallDirs)

add_compile_options(-Wall -Wextra -Wpedantic $<$<BOOL:${BIFROST_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees overlapping copies inside std::string where there are none (its bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(BIFROST_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=${BIFROST_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${BIFROST_SANITIZE})
  # Instrumented, GCC takes the move of an empty optional for a read of its contents.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
endif()

# A conda environment's compiler needs that environment's libraries, not the host's.
if(DEFINED ENV{CONDA_PREFIX})
  set(conda_prefix $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX conda_prefix ${CMAKE_CXX_COMPILER} uses_conda)
  if(uses_conda)
    list(PREPEND CMAKE_PREFIX_PATH ${conda_prefix})
  endif()
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(BOOST_HEADERS boost/version.hpp REQUIRED)
add_library(boost_headers INTERFACE IMPORTED)
target_include_directories(boost_headers INTERFACE ${BOOST_HEADERS})
find_path(DLPACK_HEADERS dlpack/dlpack.h REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(ERFA REQUIRED IMPORTED_TARGET erfa)

# Headers are spelled <bifrost/...> here as they are once installed.
set(include_root ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include_root}/bifrost)
foreach(part core rings blocks python tools tests blocks/bifrost.hpp core/c/array.h)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${include_root}/bifrost/${name} SYMBOLIC)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp rings/*.cpp blocks/*.cpp)
list(FILTER sources EXCLUDE REGEX "/module/[^/]*$")
include(tools/package/cuda.cmake)
if(cuda_headers)
  list(FILTER sources EXCLUDE REGEX "core/cuda/no_toolkit\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "core/cuda/toolkit/[^/]*$")
endif()

# Writes the files in a folder that match the patterns as C++ pairs of a name and a string literal.
function(embed_texts output folder)
  cmake_path(APPEND PROJECT_SOURCE_DIR ${folder} OUTPUT_VARIABLE folder)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${folder} ${patterns})
  list(TRANSFORM names PREPEND ${folder}/ OUTPUT_VARIABLE paths)
  add_custom_command(OUTPUT ${output} DEPENDS ${paths} WORKING_DIRECTORY ${folder} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output}
                             -P ${PROJECT_SOURCE_DIR}/tools/package/embed.cmake -- ${names})
endfunction()

# What is compiled at run time travels inside the library as text, and so does the page.
embed_texts(${include_root}/kernel_texts.inc . core/*.cu core/*.cuh)
embed_texts(${include_root}/page_files.inc blocks/monitor/page *)
set(embedded ${include_root}/kernel_texts.inc ${include_root}/page_files.inc)
add_custom_target(embedded_texts DEPENDS ${embedded})

add_library(bifrost SHARED ${sources} ${embedded})
if(cuda_headers)
  # Never built. It tells the linter how that file would be.
  add_library(no_toolkit OBJECT EXCLUDE_FROM_ALL core/cuda/no_toolkit.cpp)
  target_include_directories(no_toolkit PRIVATE ${include_root})

  file(GLOB toolkit_sources core/cuda/toolkit/*.cpp)
  set_source_files_properties(${toolkit_sources} PROPERTIES
    COMPILE_OPTIONS "-idirafter;${cuda_headers}" COMPILE_DEFINITIONS "BIFROST_CUDA_HOME=\"${cuda_home}\"")
endif()
add_library(bifrost::bifrost ALIAS bifrost)
set_target_properties(bifrost PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(bifrost PUBLIC cxx_std_20)
target_compile_options(bifrost PRIVATE -fno-semantic-interposition)
target_link_options(bifrost PRIVATE LINKER:-Bsymbolic-functions)
target_include_directories(bifrost PUBLIC $<BUILD_INTERFACE:${include_root}>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(bifrost SYSTEM PRIVATE ${DLPACK_HEADERS})
target_link_libraries(bifrost PUBLIC Threads::Threads
                      PRIVATE fmt::fmt nlohmann_json::nlohmann_json boost_headers
                              PkgConfig::HIGHWAY PkgConfig::FFTW PkgConfig::HWLOC
                              PkgConfig::SNDFILE PkgConfig::CAIRO PkgConfig::PCAP PkgConfig::YAML
                              PkgConfig::ERFA ${CMAKE_DL_LIBS})

# Kernels are compiled for each instruction set, and chosen at run time. Vectors whose size is
# unknown until then cannot be members of a struct, so those targets are left out.
if(NOT BIFROST_SANITIZE)
  set(kernel_optimisation -O3)
endif()
set(kernels ${sources})
list(FILTER kernels INCLUDE REGEX "(_cpu|packing|streaming)\\.cpp$")
set(unused_targets "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
set_source_files_properties(${kernels} PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(${unused_targets})"
  COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math;${kernel_optimisation}"
  SKIP_PRECOMPILE_HEADERS ON)

# Parsing these again for each file would be a third of the build.
set(common_headers <algorithm> <array> <atomic> <chrono> <cmath> <complex> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <span> <string> <thread> <variant> <vector>
    <fmt/format.h>)
target_precompile_headers(bifrost PRIVATE ${common_headers})
include(tools/package/batches.cmake)
compile_in_batches(bifrost 2)
include(tools/package/modules.cmake)

add_subdirectory(tools)
if(BIFROST_PYTHON)
  add_subdirectory(python)
endif()
if(BIFROST_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
else()
  add_subdirectory(docs/examples EXCLUDE_FROM_ALL)
endif()
