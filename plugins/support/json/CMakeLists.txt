weightmill_plugin_support(json SOURCES json.cpp LIBRARIES nlohmann_json::nlohmann_json)
