// Fits the spreads of the steps and a mean of low rank.
#pragma once

#include <weightmill/sdk/call.hpp>

#include "codecs/packed-model/model.hpp"

namespace packed {

/// Completes a model that has its alphabet, shape, groups and zero.
void fit_spreads_and_factors(const std::uint8_t* matrix, Model& model, const wm::Call& call);

}  // namespace packed
