file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weightmill ${sources})
target_include_directories(weightmill PRIVATE .)
target_link_libraries(weightmill PRIVATE
  weightmill_core Boost::program_options fmt::fmt nlohmann_json::nlohmann_json)
# The hot loops are elsewhere.
target_compile_options(weightmill PRIVATE $<$<CONFIG:Release>:-O1>)
install(TARGETS weightmill RUNTIME DESTINATION bin COMPONENT runtime)
