weightmill_bundled_plugin(brotli
  SOURCES coder.cpp plugin.cpp wrap.cpp
  LIBRARIES support-texture PkgConfig::brotli)
