cmake_minimum_required(VERSION 3.25)
project(user_block CXX)

find_package(bifrost REQUIRED)
add_executable(user_block user_block.cpp)
target_link_libraries(user_block PRIVATE bifrost::bifrost)
