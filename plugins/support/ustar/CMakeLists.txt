weightmill_plugin_support(ustar SOURCES ustar.cpp)
