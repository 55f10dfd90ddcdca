weightmill_bundled_plugin(d7pdst SOURCES plugin.cpp reader.cpp writer.cpp)
