weightmill_bundled_plugin(walb1g1 SOURCES plugin.cpp reader.cpp writer.cpp)
