find_package(Boost 1.74 REQUIRED COMPONENTS unit_test_framework)

# A test file may also call the code in plugins/support directly.
get_property(support GLOBAL PROPERTY WEIGHTMILL_SUPPORT_LIBRARIES)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
target_compile_definitions(unit-tests PRIVATE BOOST_TEST_DYN_LINK)
target_link_libraries(unit-tests PRIVATE
  weightmill_core weightmill_simd Boost::unit_test_framework ${support})
# Optimising the tests would take longer than it saves.
target_compile_options(unit-tests PRIVATE -O0)
add_test(NAME unit COMMAND unit-tests)

# Preloaded by cli/test_faults.py. It goes before the sanitizers' runtime, so it cannot use that.
add_library(fault-shim MODULE faults/shim.c)
target_compile_options(fault-shim PRIVATE -fno-sanitize=all)
target_link_options(fault-shim PRIVATE -fno-sanitize=all)
set_target_properties(fault-shim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_subdirectory(plugins)

# What races.sh runs, which builds in a fraction of the time.
if(WEIGHTMILL_SANITIZE STREQUAL thread)
  add_executable(thread-tests unit/main.cpp unit/executor_test.cpp unit/threads_test.cpp)
  target_compile_definitions(thread-tests PRIVATE BOOST_TEST_DYN_LINK)
  target_link_libraries(thread-tests PRIVATE weightmill_core Boost::unit_test_framework)
  add_dependencies(thread-tests weightmill)
  foreach(plugin byte-planes delta files https safetensors tar zstd)
    add_dependencies(thread-tests plugin-${plugin})
  endforeach()
endif()

# The suites that drive the built program are in Python, beside the packages that they compare with.
set(WEIGHTMILL_PYTHON python3 CACHE STRING "A Python that has tests/requirements.txt")
function(weightmill_pytest suite)
  add_test(NAME ${suite}
    COMMAND ${WEIGHTMILL_PYTHON} -m pytest -q -n auto -p no:cacheprovider ${suite}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES
    ENVIRONMENT "WEIGHTMILL_BUILD=${PROJECT_BINARY_DIR};WEIGHTMILL_SANITIZE=${WEIGHTMILL_SANITIZE}")
endfunction()

weightmill_pytest(cli)
# These load our code into a Python, or build against it, without the sanitizers' runtime.
foreach(suite python sdk)
  if(NOT WEIGHTMILL_SANITIZE AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
    weightmill_pytest(${suite})
  endif()
endforeach()
