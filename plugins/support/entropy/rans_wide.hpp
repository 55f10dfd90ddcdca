// The encoding loop of rans.hpp in AVX-512.
#pragma once

#include "support/entropy/rans.hpp"

namespace entropy {

/// Takes a whole number of rounds, and at least one.
using EncodeRounds = Outputs(Tables tables, std::span<std::uint32_t> states,
                             std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                             Outputs out);

/// For kManyWays and more. Null on a processor that lacks AVX-512.
EncodeRounds* wide_encoder(bool has_contexts);

}  // namespace entropy
