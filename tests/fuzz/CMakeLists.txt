# With WEIGHTMILL_FUZZ this is a libFuzzer program. Otherwise it replays inputs, as a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzz ${sources})
target_link_libraries(fuzz PRIVATE
  weightmill_core weightmill_simd support-aws support-hub support-ustar PkgConfig::zstd)
target_compile_definitions(fuzz PRIVATE
  WEIGHTMILL_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures"
  WEIGHTMILL_GOLDENS="${PROJECT_SOURCE_DIR}/tests/goldens/archives"
  WEIGHTMILL_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
# The plugins must find its stand-ins for XXH3.
set_target_properties(fuzz PROPERTIES ENABLE_EXPORTS ON)

if(WEIGHTMILL_FUZZ)
  target_compile_definitions(fuzz PRIVATE WEIGHTMILL_LIBFUZZER)
  # The harness's own branches are no coverage worth having.
  target_compile_options(fuzz PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz PRIVATE -O0)
  add_test(NAME fuzz-seeds COMMAND fuzz)
endif()
