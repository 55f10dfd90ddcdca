weightmill_plugin_support(entropy SOURCES table.cpp decoder.cpp KERNELS encoder.cpp rans.cpp)
