weightmill_bundled_plugin(scale6 SOURCES plugin.cpp KERNELS kernel.cpp)
