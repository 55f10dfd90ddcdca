#include <weightmill/plugin.hpp>

#include <array>

#include "views/cast/kernel.hpp"

namespace cast {
namespace {

struct FloatType {
  wm::Type type;
  Format format;
};

constexpr std::array<FloatType, 9> kFloatTypes{{
    {{"bf16", 2, 1}, Format::kBf16},
    {{"f16", 2, 1}, Format::kF16},
    {{"f32", 4, 1}, Format::kF32},
    {{"f64", 8, 1}, Format::kF64},
    {{"f8_e4m3", 1, 1}, Format::kE4m3},
    {{"f8_e5m2", 1, 1}, Format::kE5m2},
    {{"f8_e4m3fnuz", 1, 1}, Format::kE4m3Fnuz},
    {{"f8_e5m2fnuz", 1, 1}, Format::kE5m2Fnuz},
    {{"f8_e8m0", 1, 1}, Format::kE8m0},
}};

const FloatType* find_float(std::string_view name) {
  for (const FloatType& candidate : kFloatTypes) {
    if (wm::is(candidate.type, name)) return &candidate;
  }
  return nullptr;
}

struct Cast {
  static wm::ViewPlan plan(const wm::Call& call, const wm::Tensor& tensor) {
    const FloatType* from = find_float(tensor.type.name);
    const FloatType* to = find_float(call.text("to"));
    if (from == nullptr || to == nullptr || from == to) return {};
    if (!wm::is(tensor.type, from->type)) {
      wm::damaged("its type is named ", from->type.name, ", but has blocks of another size");
    }
    return {WM_VIEW_COMPUTE, to->type};
  }

  static void compute(wm::Computing& job) {
    const FloatType& from = *find_float(job.tensor().type.name);
    const FloatType& to = *find_float(job.text("to"));
    const std::size_t count = job.output().size() / to.type.block_bytes;
    const wm::Bytes in =
        job.read(0, job.first_item() * from.type.block_bytes, count * from.type.block_bytes);
    const Losses losses = convert(from.format, in.data(), to.format, job.output().data(), count);
    if (losses.changed) {
      job.note(wm::cat("values changed: the cast to ", to.type.name, " rounded them"));
    }
    if (losses.overflowed) {
      job.note(wm::cat("values too large for ", to.type.name, " became infinite"));
    }
  }
};

}  // namespace
}  // namespace cast

WEIGHTMILL_PLUGINS(wm::Plugin("cast", "Converts floats to another float type")
                       .choice("to", "none", "none,bf16,f16,f32",
                               "the type that all float tensors get; none changes nothing")
                       .view<cast::Cast>())
