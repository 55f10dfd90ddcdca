weightmill_bundled_plugin(float-model
  SOURCES plugin.cpp model.cpp encoder.cpp decoder.cpp leaning.cpp
  KERNELS bits.cpp planes.cpp predict.cpp ranks.cpp fine_ranks.cpp fit_quickly.cpp fit_closely.cpp
    outer.cpp leaning_encoder.cpp leaning_decoder.cpp
  LIBRARIES support-entropy support-planes support-sampler)
