cmake_minimum_required(VERSION 3.22)
project(weightmill-example-plugins LANGUAGES C CXX)

# The SDK comes from an installation, or with -DWEIGHTMILL_GIT=URL from a repository.
if(WEIGHTMILL_GIT)
  include(FetchContent)
  FetchContent_Declare(weightmill GIT_REPOSITORY ${WEIGHTMILL_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(weightmill)
else()
  find_package(weightmill 1 REQUIRED)
endif()

weightmill_add_plugin(exponents exponents.cpp)
weightmill_add_plugin(npy npy.cpp)
weightmill_add_plugin(sparse sparse.c)
