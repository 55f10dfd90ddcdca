weightmill_bundled_plugin(placeholder SOURCES plugin.cpp)
