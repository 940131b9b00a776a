cmake_minimum_required(VERSION 3.25)
project(throttle CXX)

find_package(bifrost REQUIRED)
add_library(throttle MODULE throttle.cpp)
target_link_libraries(throttle PRIVATE bifrost::bifrost)
