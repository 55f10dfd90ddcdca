weightmill_plugin_support(sampler SOURCES sampler.cpp LIBRARIES support-entropy)
