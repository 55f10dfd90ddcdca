weightmill_bundled_plugin(files SOURCES plugin.cpp)
