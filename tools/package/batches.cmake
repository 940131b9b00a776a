# Compiles the sources of each folder as one. The compiler and the linter then walk the standard
# headers once a folder rather than once a file, which is most of their time. The price is that
# files in one folder, and in those below `depth`, cannot use one private name for two things.
function(compile_in_batches target depth)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET path PARENT_PATH folder)
    string(REPLACE "/" ";" parts "${folder}")
    list(SUBLIST parts 0 ${depth} parts)
    list(JOIN parts "_" batch)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
