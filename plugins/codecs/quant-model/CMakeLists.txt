weightmill_bundled_plugin(quant-model
  SOURCES plugin.cpp chunk.cpp decoder.cpp encoder.cpp fit.cpp scales.cpp
  KERNELS classes.cpp codes.cpp nibble_decoder.cpp nibble_encoder.cpp
  LIBRARIES support-entropy support-sampler)
