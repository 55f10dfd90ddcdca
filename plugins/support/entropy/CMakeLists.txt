weightmill_plugin_support(entropy
  SOURCES table.cpp description.cpp
  KERNELS decoder.cpp encoder.cpp rans_decoder.cpp rans_encoder.cpp rans_wide.cpp)
