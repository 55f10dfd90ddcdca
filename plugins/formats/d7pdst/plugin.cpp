#include "d7pdst.hpp"

namespace {
constexpr wm::Bounds kHeaderField{0, UINT32_MAX};
}

WEIGHTMILL_PLUGINS(
    wm::Plugin("d7pdst", "Reads and writes the leaf student network of the Drop7 game")
        .integer("features", 0, kHeaderField, "the size of the game's feature space; 0 means 8902")
        .integer("active", 0, kHeaderField,
                 "the features that are on at once; 0 takes the input's, which must be 135")
        .integer("hidden", 0, kHeaderField, "the first layer's width; 0 takes the input's")
        .integer("mid", 0, kHeaderField, "the second layer's width; 0 takes the input's")
        .text("arch", "", "\"leaf\" vouches for a checkpoint that does not name its architecture")
        .reader<d7pdst::Reader>()
        .writer<d7pdst::Writer>({.needs = WM_NEEDS_TENSORS}))
