weightmill_bundled_plugin(float-model
  SOURCES plugin.cpp model.cpp encoder.cpp decoder.cpp
  KERNELS bits.cpp planes.cpp predict.cpp ranks.cpp fit_quickly.cpp fit_closely.cpp
  LIBRARIES support-entropy support-planes support-sampler)
