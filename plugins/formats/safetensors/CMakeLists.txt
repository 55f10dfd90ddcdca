weightmill_bundled_plugin(safetensors
  SOURCES index.cpp json.cpp plugin.cpp reader.cpp writer.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
