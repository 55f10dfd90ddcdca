cmake_minimum_required(VERSION 3.22)
project(weightmill VERSION 1.0.0 LANGUAGES C CXX
  DESCRIPTION "Converts and losslessly compresses model weight files")

# A project that fetches this one wants the SDK, which needs none of our dependencies.
string(COMPARE NOTEQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" fetched)
option(WEIGHTMILL_SDK_ONLY "Provide the plugin SDK and build nothing" ${fetched})
option(WEIGHTMILL_TESTS "Build the tests" ON)
option(WEIGHTMILL_WERROR "Treat warnings as errors" OFF)
set(WEIGHTMILL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

add_subdirectory(sdk)
if(NOT fetched)
  include(cmake/Install.cmake)
endif()
if(WEIGHTMILL_SDK_ONLY)
  return()
endif()

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(framework)
add_subdirectory(plugins)
add_subdirectory(cli)
add_subdirectory(sdk/python)
add_subdirectory(examples/recipes)
if(NOT fetched)
  add_subdirectory(packaging)
endif()
if(WEIGHTMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
