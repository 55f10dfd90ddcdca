# Adds SOURCES, KERNELS and LIBRARIES to a target. Kernels are the hot loops: each is compiled
# alone, at -O3, with Highway. Other builds use -O1. Unoptimised, kernels would take most of the
# sanitizers' time, and with Highway 1.2 they crash: its dispatcher is then not inlined, so files
# that are built for different targets share one copy of it.
function(weightmill_plugin_code target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNELS;LIBRARIES")
  target_sources(${target} PRIVATE ${arg_SOURCES} ${arg_KERNELS})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(${target} PUBLIC weightmill::sdk ${arg_LIBRARIES})
  if(arg_KERNELS)
    target_link_libraries(${target} PUBLIC weightmill_simd)
    set_source_files_properties(${arg_KERNELS} PROPERTIES
      SKIP_UNITY_BUILD_INCLUSION ON
      COMPILE_OPTIONS $<IF:$<CONFIG:Release,RelWithDebInfo>,-O3,-O1>)
  endif()
endfunction()

# A bundled plugin: the target plugin-NAME, which builds NAME.so.
function(weightmill_bundled_plugin name)
  weightmill_add_plugin(plugin-${name})
  weightmill_plugin_code(plugin-${name} ${ARGN})
  set_target_properties(plugin-${name} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${WEIGHTMILL_PLUGIN_DIR})
  add_dependencies(plugins plugin-${name})
  install(TARGETS plugin-${name} LIBRARY DESTINATION ${WEIGHTMILL_PLUGIN_DIR} COMPONENT runtime)
endfunction()

# Code that several bundled plugins share: the static library support-NAME.
function(weightmill_plugin_support name)
  add_library(support-${name} STATIC)
  weightmill_plugin_code(support-${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY WEIGHTMILL_SUPPORT_LIBRARIES support-${name})
endfunction()

add_custom_target(plugins)
file(GLOB lists CONFIGURE_DEPENDS */*/CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
