weightmill_bundled_plugin(nibbles SOURCES plugin.cpp KERNELS kernel.cpp)
