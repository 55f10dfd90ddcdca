weightmill_bundled_plugin(gguf SOURCES plugin.cpp header.cpp tensors.cpp split.cpp)
