find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The package is put together here, so that PYTHONPATH can name this folder.
set(package ${CMAKE_CURRENT_BINARY_DIR}/bifrost)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     bifrost/*.py bifrost/py.typed)
file(GLOB_RECURSE stale ${package}/*.py)
file(REMOVE ${stale} ${package}/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()

configure_file(bifrost-batch.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bifrost-batch @ONLY)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(_native PRIVATE bifrost fmt::fmt)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                                         INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
compile_in_batches(_native 2)

set(stubs ${package}/_native.pyi ${package}/blocks/__init__.pyi ${package}/views.pyi
          ${package}/_chain_members.pyi)
if(BIFROST_SANITIZE MATCHES address)
  set(launcher ${PROJECT_SOURCE_DIR}/tools/dev/with-asan)
endif()
add_custom_command(OUTPUT ${stubs} VERBATIM
                   COMMAND ${launcher} ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_stubs.py ${package}
                   DEPENDS _native bifrost make_stubs.py bifrost/_signatures.py)
add_custom_target(python_package ALL DEPENDS ${stubs})
add_dependencies(python_package modules)

# What a wheel holds beside the Python files. Its prefix is the package's folder.
set(only_in_wheels COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS _native DESTINATION . ${only_in_wheels})
install(TARGETS bifrost LIBRARY NAMELINK_SKIP ${only_in_wheels})
install(TARGETS bifrost_command RUNTIME ${only_in_wheels})
install(DIRECTORY ${package}/ DESTINATION . ${only_in_wheels} FILES_MATCHING PATTERN *.pyi
        PATTERN __pycache__ EXCLUDE)
