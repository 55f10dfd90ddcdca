add_library(weightmill_sdk INTERFACE)
add_library(weightmill::sdk ALIAS weightmill_sdk)
set_target_properties(weightmill_sdk PROPERTIES EXPORT_NAME sdk)
target_include_directories(weightmill_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
# A project in C alone has no C++ compiler to ask this of.
target_compile_features(weightmill_sdk INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)

include(cmake/WeightmillPlugin.cmake)
