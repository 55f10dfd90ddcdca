weightmill_bundled_plugin(entropy SOURCES plugin.cpp LIBRARIES support-entropy support-sampler)
