# The example and test plugins of the source tree RELEASE, built with that tree's SDK.
cmake_minimum_required(VERSION 3.22)
project(released-plugins LANGUAGES C CXX)

add_subdirectory(${RELEASE}/sdk sdk)
# Only a target that is never built links to it.
add_library(weightmill::weightmill INTERFACE IMPORTED)
add_subdirectory(${RELEASE}/tests/plugins test-plugin-objects)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/example-plugins)
foreach(source exponents.cpp npy.cpp sparse.c)
  cmake_path(GET source STEM name)
  weightmill_add_plugin(${name} ${RELEASE}/examples/plugin/${source})
endforeach()

# Today's, because it must know the system calls that today's program makes.
add_library(fault-shim MODULE ../faults/shim.c)
set_target_properties(fault-shim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
