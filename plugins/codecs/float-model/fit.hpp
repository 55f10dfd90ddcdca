// Finds a model for a matrix of leads, whose last row may be short.
#pragma once

#include <optional>

#include "codecs/float-model/model.hpp"

namespace floats {

/// From one pass of sums: offsets are mean magnitudes, and for ranks a column's usual sign. Nothing
/// if fine ranks would waste bits, as they do where single values stand out.
std::optional<Model> fit_quickly(wm::Bytes leads, std::size_t row_length, Number number,
                                 Method method);

/// Scales and a mean of at most `rank` factors, for contexts. `work` has a float for each lead.
Model fit_closely(wm::Bytes leads, std::size_t row_length, Number number, std::size_t rank,
                  std::span<float> work);

}  // namespace floats
