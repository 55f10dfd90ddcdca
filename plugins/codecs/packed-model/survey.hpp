// Finds out from samples how a chunk's codes are laid out. A step is told no tensor's name, and
// formats share their types. A wrong guess costs ratio and never a byte.
#pragma once

#include <weightmill/sdk/step.hpp>

#include "codecs/packed-model/model.hpp"

namespace packed {

/// The order in which the codes look most like a bell.
Alphabet guess_alphabet(wm::Bytes packed, unsigned bits);

/// Sets the model's zero, shape and groups from its alphabet and the sorted `codes`, which lie
/// `position` bytes into their tensor. Returns false if they make no matrix.
bool guess_layout(const wm::Stream& input, std::uint64_t position, wm::Bytes codes, Model& model);

}  // namespace packed
