# Installs the SDK, and the files by which CMake and pkg-config find it and the library. None of
# them holds an absolute path, so the prefix can be moved.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/weightmill)
install(TARGETS weightmill_sdk EXPORT weightmill)
install(DIRECTORY sdk/include/ DESTINATION include COMPONENT development)
install(EXPORT weightmill NAMESPACE weightmill:: FILE weightmill-targets.cmake
  DESTINATION ${package_dir} COMPONENT development)
write_basic_package_version_file(weightmill-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  packaging/weightmill-config.cmake ${PROJECT_BINARY_DIR}/weightmill-config-version.cmake
  sdk/cmake/WeightmillPlugin.cmake sdk/cmake/plugin.map
  DESTINATION ${package_dir} COMPONENT development)

set(modules weightmill-sdk)
if(NOT WEIGHTMILL_SDK_ONLY)
  list(APPEND modules weightmill-c)
  if(NOT WEIGHTMILL_PORTABLE)
    list(APPEND modules weightmill)
  endif()
endif()
foreach(module IN LISTS modules)
  configure_file(packaging/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc DESTINATION lib/pkgconfig COMPONENT development)
endforeach()
