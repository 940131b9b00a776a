# cmake -DOUTPUT=FILE -P embed.cmake -- FILE...
# Writes the files, named from the working folder, as C++ pairs of a name and a string literal.
set(text "")
set(listed FALSE)
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(i RANGE ${last})
  if(listed)
    file(READ ${CMAKE_ARGV${i}} contents)
    string(APPEND text "{\"${CMAKE_ARGV${i}}\", R\"embedded(${contents})embedded\"},\n")
  elseif(CMAKE_ARGV${i} STREQUAL "--")
    set(listed TRUE)
  endif()
endforeach()
file(WRITE ${OUTPUT} "${text}")
