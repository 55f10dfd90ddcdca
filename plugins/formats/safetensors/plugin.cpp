#include "safetensors.hpp"

WEIGHTMILL_PLUGINS(wm::Plugin(safetensors::kName, "Reads and writes safetensors files")
                       .reader<safetensors::Reader>()
                       .writer<safetensors::Writer>({.needs = WM_NEEDS_TENSORS}),
                   wm::Plugin(safetensors::kIndexName,
                              "Makes one model of the shards that a safetensors index lists")
                       .reader<safetensors::IndexReader>())
