// Kernels that apply a model to a run of numbers. Every size is a multiple of kGroup.
//
// The method of contexts has two bytes for each number. Whole octaves and the sign can be
// subtracted from a lead. The rest changes the shape of its distribution, and so chooses a table.
//
//     scale     o o o o o q q .     in eighths of an octave
//     mean      s k k k k k k k     signed; its class is k, or the complement of k if it is
//     negative context   k k k k k k q q     with the class no higher than the model's last
#pragma once

#include "codecs/float-model/model.hpp"

namespace floats {

/// Adds row and column offsets for the numbers from `first` on. It may write kSlack bytes more.
void add_offsets(const Model& model, std::size_t first, wm::Buffer sums);

/// Predicts leads by whole octaves and the mean's sign, and puts the rest of what the model knows
/// in `contexts`. It takes at most a tile, and may write kSlack predictions more.
void predict_in_context(const Model& model, Number number, std::size_t first,
                        wm::Buffer predictions, std::uint8_t* contexts);

/// The same for the method of leaning, whose contexts leaning.hpp describes.
void predict_leaning(const Model& model, std::size_t first, wm::Buffer predictions,
                     std::uint8_t* contexts);

void subtract(wm::Buffer leads, const std::uint8_t* predictions);

/// Sums over each row and column of a matrix of leads, whose last row may be short.
struct Totals {
  std::vector<std::uint32_t> rows;       ///< Of magnitudes.
  std::vector<std::uint32_t> columns;    ///< Of magnitudes.
  std::vector<std::uint32_t> negatives;  ///< Of signs, by column.
};
Totals add_up(wm::Bytes leads, std::size_t row_length);

}  // namespace floats
