cmake_minimum_required(VERSION 3.22)
project(pack-and-read LANGUAGES CXX)

find_package(weightmill 1 REQUIRED)
add_executable(pack-and-read main.cpp)
target_link_libraries(pack-and-read PRIVATE weightmill::weightmill)
