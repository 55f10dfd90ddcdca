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
