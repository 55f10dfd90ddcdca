#include "walb1g1.hpp"

WEIGHTMILL_PLUGINS(
    wm::Plugin("walb1g1", "Reads and writes binary matrices with one F16 scale a group")
        .integer("group_size", 0, {0, walb1g1::kMaxGroupSize},
                 "columns that share a scale, a multiple of 8; 0 takes the input's, or else 128")
        .reader<walb1g1::Reader>()
        .writer<walb1g1::Writer>({.needs = WM_NEEDS_TENSORS,
                                  .memory = walb1g1::Writer::kBufferBytes}))
