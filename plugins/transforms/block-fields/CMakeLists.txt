weightmill_bundled_plugin(block-fields SOURCES plugin.cpp layout.cpp KERNELS kernel.cpp)
