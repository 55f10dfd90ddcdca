weightmill_bundled_plugin(dequantize SOURCES plugin.cpp walb1g1.cpp KERNELS blocks.cpp)
