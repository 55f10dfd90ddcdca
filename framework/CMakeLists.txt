# The whole host. The command line, the shared library and the tests are all built on it.
add_library(weightmill_core STATIC)
target_include_directories(weightmill_core PUBLIC . include)
target_link_libraries(weightmill_core
  PUBLIC weightmill::sdk Threads::Threads
  PRIVATE Boost::filesystem Boost::iostreams OpenSSL::Crypto PkgConfig::xxhash fmt::fmt
          nlohmann_json::nlohmann_json weightmill_toml ${CMAKE_DL_LIBS})
target_compile_definitions(weightmill_core PRIVATE
  WEIGHTMILL_VERSION="${PROJECT_VERSION}"
  WEIGHTMILL_PLUGIN_DIR="${WEIGHTMILL_PLUGIN_DIR}"
  WEIGHTMILL_RECIPE_DIR="${WEIGHTMILL_RECIPE_DIR}")

include(CheckLibraryExists)
check_library_exists("${xxhash_LINK_LIBRARIES}" XXH3_64bits_withSeed_dispatch "" HAVE_XXH_DISPATCH)
if(HAVE_XXH_DISPATCH)
  target_compile_definitions(weightmill_core PRIVATE WEIGHTMILL_XXH_DISPATCH)
endif()

# One unity file for each line: few enough to compile quickly, enough to keep the cores busy.
set_target_properties(weightmill_core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(group "base;os;executor;loader" "storage;catalog;format" "program;archive" model pack api
              mount bench conformance)
  list(GET group 0 name)
  list(TRANSFORM group APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${group})
  list(FILTER sources EXCLUDE REGEX "/api/c/[^/]*$")
  target_sources(weightmill_core PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endforeach()

# libfuse is loaded when a mount is asked for, so building takes only its headers.
set_source_files_properties(os/fuse.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
find_path(WEIGHTMILL_FUSE_HEADERS fuse3/fuse_lowlevel.h)
if(WEIGHTMILL_FUSE_HEADERS)
  set_source_files_properties(os/fuse.cpp PROPERTIES
    COMPILE_DEFINITIONS WEIGHTMILL_HAS_FUSE COMPILE_OPTIONS "-idirafter;${WEIGHTMILL_FUSE_HEADERS}")
else()
  message(WARNING "The headers of libfuse 3 were not found, so this build cannot mount.")
endif()

# The same objects, behind the public header. The file's name is its SONAME, since a wheel holds no
# links. Raise it in each release that grows a struct of weightmill.hpp.
add_library(weightmill_library SHARED $<TARGET_OBJECTS:weightmill_core>)
add_library(weightmill::weightmill ALIAS weightmill_library)
set_target_properties(weightmill_library PROPERTIES
  OUTPUT_NAME weightmill
  EXPORT_NAME weightmill
  SOVERSION 2
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/library.map)
target_include_directories(weightmill_library INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(weightmill_library INTERFACE weightmill::sdk PRIVATE weightmill_core)
# The pool's threads outlast a call, so their code must never be unloaded.
target_link_options(weightmill_library PRIVATE
  LINKER:--as-needed LINKER:-z,nodelete "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library.map")

# The C API stands on that library's public header. It is a library of its own so that its SONAME
# never has to rise.
file(GLOB sources CONFIGURE_DEPENDS api/c/*.cpp)
add_library(weightmill_c SHARED ${sources})
add_library(weightmill::c ALIAS weightmill_c)
set_target_properties(weightmill_c PROPERTIES
  OUTPUT_NAME weightmill-c
  EXPORT_NAME c
  SOVERSION 1
  INSTALL_RPATH $ORIGIN
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/c/exports.map)
target_include_directories(weightmill_c PRIVATE . INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sdk/include>
  $<INSTALL_INTERFACE:include>)
# A RUNPATH would hide the RPATH of a Python that loads this. Under conda we would then load the
# system's libstdc++, and a PyTorch that is imported after us would find it too old.
target_link_options(weightmill_c PRIVATE
  LINKER:--disable-new-dtags "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/c/exports.map")

if(WEIGHTMILL_PORTABLE)
  # It has no C++ library (see cmake/Portable.cmake), so the C library holds the host.
  target_link_libraries(weightmill_c PRIVATE weightmill_core)
  target_link_options(weightmill_c PRIVATE LINKER:-z,nodelete)
  set_target_properties(weightmill_library PROPERTIES EXCLUDE_FROM_ALL ON)
  set(libraries weightmill_c)
  set(headers PATTERN *.hpp EXCLUDE)
else()
  target_link_libraries(weightmill_c PRIVATE weightmill_library)
  set(libraries weightmill_library weightmill_c)
  set(headers)
endif()
install(TARGETS ${libraries} EXPORT weightmill
  LIBRARY DESTINATION lib COMPONENT runtime NAMELINK_COMPONENT development)
install(DIRECTORY include/ DESTINATION include COMPONENT development ${headers})
