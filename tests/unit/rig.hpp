// Runs the built plugins through the real host.
#pragma once

#include <functional>
#include <utility>

#include "program/coder.hpp"

namespace rig {

using Data = std::vector<std::uint8_t>;
using Values = std::vector<std::pair<std::string, weightmill::Value>>;

const weightmill::Registry& bundled();

Data random_bytes(std::size_t size, std::uint64_t seed);

/// Runs `body` once for each SIMD target of this processor, the portable one among them.
void for_each_simd_target(const std::function<void()>& body);

/// What one step made. Tests may change it before they decode it.
struct Encoded {
  weightmill::StoredStep step;  ///< Has the private header.
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::vector<Data> streams;
  std::size_t input_size = 0;

  /// The header and all streams.
  [[nodiscard]] std::size_t size() const;
  bool operator==(const Encoded& other) const;
};

/// One transform or codec with its settings.
class Step {
 public:
  explicit Step(const std::string& plugin, const Values& values = {});

  /// Nothing if the step declines.
  std::optional<Encoded> encode(wm::Bytes bytes, wm::Type type = wm::kBytes,
                                std::uint64_t row_bytes = 0,
                                std::optional<wm::Bytes> context = std::nullopt);
  /// Throws wm::Error for what the step finds damaged.
  Data decode(const Encoded& encoded, std::optional<wm::Bytes> context = std::nullopt);

 private:
  weightmill::Settings settings_;
  weightmill::Notes notes_;
  weightmill::Coder coder_;
};

/// Checks that every target writes the same bytes and restores the input, and returns their size.
std::size_t round_trip_on_every_target(Step& step, const Data& input, wm::Type type,
                                       std::size_t row_bytes);

}  // namespace rig
