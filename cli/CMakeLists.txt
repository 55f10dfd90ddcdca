file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weightmill ${sources})
target_include_directories(weightmill PRIVATE .)
target_link_libraries(weightmill PRIVATE
  weightmill_core Boost::program_options fmt::fmt nlohmann_json::nlohmann_json)
# bench is a unity file of its own, so that the two compile side by side.
set_target_properties(weightmill PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
# The hot loops are elsewhere.
target_compile_options(weightmill PRIVATE $<$<CONFIG:Release>:-O1>)
install(TARGETS weightmill RUNTIME DESTINATION bin COMPONENT runtime)
