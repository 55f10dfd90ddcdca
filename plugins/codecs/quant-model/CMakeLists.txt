weightmill_bundled_plugin(quant-model
  SOURCES plugin.cpp chunk.cpp decoder.cpp encoder.cpp fit.cpp scales.cpp
  KERNELS classes.cpp codes.cpp
  LIBRARIES support-nibble-rans support-sampler)
