# Plugins for the tests alone. Each lies in a folder of its own, test-plugins/NAME/NAME.so, so that a
# test can load one without the others.
add_custom_target(test-plugins)
function(weightmill_test_plugin name source)
  weightmill_add_plugin(test-plugin-${name} ${source})
  target_compile_definitions(test-plugin-${name} PRIVATE ${ARGN})
  set_target_properties(test-plugin-${name} PROPERTIES
    OUTPUT_NAME ${name}
    UNITY_BUILD OFF
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-plugins/${name})
  # Their faults are for the product to find, not for a sanitizer.
  target_compile_options(test-plugin-${name} PRIVATE -O0 -fno-sanitize=all)
  add_dependencies(test-plugins test-plugin-${name})
endfunction()

weightmill_test_plugin(broken broken.c)
weightmill_test_plugin(broken_models broken_models.c)
weightmill_test_plugin(broken_storage broken_storage.c)
weightmill_test_plugin(greedy greedy.cpp)
weightmill_test_plugin(negated negated.cpp)
weightmill_test_plugin(throwing throwing.cpp)
foreach(variant plain wire_2 older newer duplicate abi_2 no_entry unresolved no_library
                crashing bad_default bad_type)
  string(TOUPPER ${variant} definition)
  weightmill_test_plugin(${variant} variants.c ${definition})
endforeach()

# Sources that tests compile for themselves. This target is never built: it puts them in
# compile_commands.json, for clang-tidy and for editors.
file(GLOB listed CONFIGURE_DEPENDS ../cli/*.c ../sdk/*.c ../../examples/*/*.c ../../examples/*/*.cpp)
add_library(listed-only OBJECT EXCLUDE_FROM_ALL ${listed})
target_link_libraries(listed-only PRIVATE weightmill::weightmill)
set_target_properties(listed-only PROPERTIES UNITY_BUILD OFF)
set_source_files_properties(../cli/fickle.c PROPERTIES COMPILE_DEFINITIONS "NAME=\"fickle\";FAULT=0")
