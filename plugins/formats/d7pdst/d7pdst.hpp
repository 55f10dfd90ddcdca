// D7PDST: the six F32 tensors of a small game network, under a digest. README.md has the layout.
#pragma once

#include <weightmill/plugin.hpp>

#include <array>

#include "support/names/names.hpp"

namespace d7pdst {

inline constexpr std::string_view kMagic{"D7PDST\0\0", 8};
inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::uint32_t kOutputs = 2;
inline constexpr wm::Type kF32{"f32", 4, 1};
inline constexpr std::array<std::string_view, 6> kTensorNames{
    "ft.weight", "ft_bias", "l2.weight", "l2.bias", "out.weight", "out.bias"};

/// The header's numbers, in its order.
struct Network {
  std::uint32_t features;
  std::uint32_t active;
  std::uint32_t hidden;
  std::uint32_t mid;

  /// Fails unless the tensor kTensorNames[index] has the shape that these numbers give it. The
  /// game only counts items, so it would load a transposed table and play wrongly.
  void check_shape(std::size_t index, std::span<const std::uint64_t> shape) const {
    const std::array<std::vector<std::uint64_t>, kTensorNames.size()> shapes{
        {{features, hidden}, {hidden}, {mid, hidden}, {mid}, {kOutputs, mid}, {kOutputs}}};
    if (!std::ranges::equal(shape, shapes[index])) {
      wm::damaged("tensor '", kTensorNames[index], "' has the shape ", names::shape_text(shape),
                  ", but features ", features, ", hidden ", hidden, " and mid ", mid, " make it ",
                  names::shape_text(shapes[index]));
    }
  }
};

inline void check_outputs(std::uint64_t outputs) {
  if (outputs != kOutputs) wm::damaged("expected two outputs, got ", outputs);
}

/// FNV-1a, 64 bits.
class Digest {
 public:
  void update(wm::Bytes bytes) {
    std::uint64_t hash = hash_;
    for (const std::uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
    hash_ = hash;
  }
  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

struct Reader {
  static unsigned bid(std::string_view path, wm::Bytes head);
  static void describe(const wm::Source& source, wm::Description& out);
};

struct Writer {
  static void write(wm::Writing& out);
};

}  // namespace d7pdst
