weightmill_bundled_plugin(tar
  SOURCES layout.cpp plugin.cpp reader.cpp salvage.cpp section.cpp writer.cpp
  LIBRARIES support-ustar PkgConfig::xxhash PkgConfig::zstd)
