weightmill_bundled_plugin(zstd
  SOURCES plugin.cpp settings.cpp wrap.cpp
  LIBRARIES support-texture PkgConfig::zstd)
