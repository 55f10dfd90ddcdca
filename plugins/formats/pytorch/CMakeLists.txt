weightmill_bundled_plugin(pytorch SOURCES checkpoint.cpp pickle.cpp plugin.cpp values.cpp zip.cpp)
