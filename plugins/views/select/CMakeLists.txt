weightmill_bundled_plugin(select SOURCES plugin.cpp)
