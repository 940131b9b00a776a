# The parts that need a heavy library are built apart, and only if it is there. They are loaded at
# their first use, so that nothing else waits for that library to load, or fails without it.
set(BIFROST_WITHOUT "" CACHE STRING "Optional parts to leave out: fits, hdf5, sound")
set(modules_folder bifrost-${PROJECT_VERSION})
add_custom_target(modules)

function(add_module name folder purpose debian_packages)
  if(name IN_LIST BIFROST_WITHOUT)
    set(reason "as asked")
  else()
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
    set(reason "for want of ${debian_packages}")
  endif()
  if(name IN_LIST BIFROST_WITHOUT OR NOT ${name}_FOUND)
    message(STATUS "Left out: ${purpose}, ${reason}")
    file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${modules_folder}/${name}.so)
    return()
  endif()
  set(target ${name}_module)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/module/*.cpp)
  add_library(${target} MODULE ${sources})
  target_link_libraries(${target} PRIVATE bifrost fmt::fmt PkgConfig::${name})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} INSTALL_RPATH "$ORIGIN/.."
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${modules_folder})
  compile_in_batches(${target} 2)
  add_dependencies(modules ${target})
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${modules_folder})
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${modules_folder}
          COMPONENT wheel EXCLUDE_FROM_ALL)
endfunction()

add_module(fits blocks/files/fits PSRFITS libcfitsio-dev cfitsio)
add_module(hdf5 blocks/files/hdf5 FBH5 "libhdf5-dev, liblz4-dev and libzstd-dev" hdf5 liblz4 libzstd)
add_module(sound blocks/sound "live sound" portaudio19-dev portaudio-2.0)
