# The package loads this with ctypes, so one build serves every Python and needs none.
add_library(weightmill_python MODULE bridge.cpp)
target_link_libraries(weightmill_python PRIVATE weightmill::weightmill)
set_target_properties(weightmill_python PROPERTIES INSTALL_RPATH $ORIGIN)
# A RUNPATH would hide the interpreter's own RPATH. Under conda we would then load the system's
# libstdc++, and a PyTorch that is imported after us would find it too old.
target_link_options(weightmill_python PRIVATE LINKER:--disable-new-dtags)
add_dependencies(weightmill_python plugins)
# In a wheel, the package's folder is the prefix.
install(TARGETS weightmill_python LIBRARY DESTINATION lib COMPONENT python EXCLUDE_FROM_ALL)

# The same layout in the build tree, for PYTHONPATH=build/python.
set(package ${PROJECT_BINARY_DIR}/python/weightmill)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS weightmill/*.py weightmill/py.typed)
foreach(entry IN LISTS entries ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package}/${name} SYMBOLIC)
endforeach()
