weightmill_bundled_plugin(byte-planes SOURCES plugin.cpp LIBRARIES support-planes)
