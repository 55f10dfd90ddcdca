weightmill_bundled_plugin(phonon
  SOURCES members.cpp parse_manifest.cpp plugin.cpp print_manifest.cpp reader.cpp writer.cpp
  LIBRARIES support-json support-planes support-ustar PkgConfig::archive)
