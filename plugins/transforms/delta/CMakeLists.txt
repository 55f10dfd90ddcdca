weightmill_bundled_plugin(delta
  SOURCES plugin.cpp selection.cpp floats.cpp fit.cpp
  KERNELS kernels.cpp bytewise.cpp
  LIBRARIES support-entropy support-planes)
