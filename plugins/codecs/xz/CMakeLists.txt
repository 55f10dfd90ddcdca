weightmill_bundled_plugin(xz
  SOURCES coder.cpp plugin.cpp wrap.cpp
  LIBRARIES support-texture PkgConfig::lzma)
