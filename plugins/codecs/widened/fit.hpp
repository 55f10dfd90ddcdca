#pragma once

#include "codecs/widened/model.hpp"
#include "codecs/widened/survey.hpp"

namespace widened {

/// Fits every group. It gives up if too many do not follow the scheme.
std::optional<Model> fit_model(const Finding& finding, std::span<const Pattern> patterns,
                               wm::Buffer codes);

}  // namespace widened
