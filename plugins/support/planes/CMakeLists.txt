weightmill_plugin_support(planes KERNELS planes.cpp)
