weightmill_bundled_plugin(packed-model
  SOURCES plugin.cpp logits.cpp matrix_decoder.cpp matrix_encoder.cpp model.cpp spans.cpp survey.cpp
  KERNELS factors.cpp matrix.cpp predictor.cpp span_kernels.cpp symbols.cpp
  LIBRARIES support-nibble-rans support-sampler)
