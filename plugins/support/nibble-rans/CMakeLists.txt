weightmill_plugin_support(nibble-rans
  SOURCES tables.cpp
  KERNELS decoder.cpp encoder.cpp
  LIBRARIES support-entropy)
