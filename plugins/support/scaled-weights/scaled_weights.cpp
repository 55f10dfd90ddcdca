#include "scaled_weights.hpp"

#include <algorithm>
#include <array>

#include "support/float-types/float_types.hpp"

namespace scaled_weights {
namespace {

// The first that fits counts, so a scheme that cannot be scaled comes before any that it resembles.
constexpr std::array kSpellings = std::to_array<Spelling>({
    {"qweight", "scales", Form::kOther, "GPTQ or AWQ"},
    {"qweight", "wscales", Form::kOther, "SVDQuant"},
    {"", ".absmax", Form::kOther, "bitsandbytes' NF4 or FP4"},
    {"weight", "SCB", Form::kOther, "bitsandbytes' INT8"},
    {"weight", "scales", Form::kOther, "MLX"},
    {"weight", "weight_scale_2", Form::kOther, "ModelOpt's or ComfyUI's NVFP4"},
    {"weight_packed", "scale_packed", Form::kOther, "Marlin"},
    {"W_q", "scale", Form::kOther, "HQQ"},
    {"q_weight", "q_scale", Form::kOther, "EXL2"},
    {"trellis", "suh", Form::kOther, "EXL3"},
    {"codes", "codebooks", Form::kOther, "AQLM"},
    {"_qdata", "_scale", Form::kOther, "torchao"},
    {"._data._data", "._scale", Form::kOther, "Quanto's INT4 or INT2"},
    {"_quantized", "_scale", Form::kOther, "ONNX Runtime's INT8"},
    {"_Q4", "_scales", Form::kOther, "ONNX Runtime's INT4"},
    {"_packed", "_scale", Form::kPacked},
    {"_blocks", "_scales", Form::kExpertBlocks},  // gpt-oss for transformers
    {".blocks", ".scales", Form::kBlocks},        // gpt-oss for its own code
    {"._data", "._scale", Form::kFloatsOrInt8},   // Quanto
    {"", "_scale", Form::kFloatsOrInt8},          // compressed-tensors, FBGEMM, ModelOpt, ComfyUI
    {"", "_scale_inv", Form::kFloats},            // DeepSeek, Qwen. It too is a factor.
    {"", "_scales", Form::kFloats},
    {"", ".scale", Form::kFloats},
    {"weight", "scale", Form::kFloats},          // DeepSeek for its own code
    {"weight", "scale_weight", Form::kFloats},   // ComfyUI
    {"weight", "qscale_weight", Form::kFloats},  // Mistral
});

/// Wider floats are values as they stand, whatever lies beside them.
bool may_be_codes(const wm::Tensor& tensor) {
  const float_types::FloatType* real = float_types::find(tensor.type.name);
  if (real != nullptr) return real->bytes() == 1;
  return !tensor.shape.empty() && !wm::is(tensor.type, "i64") && !wm::is(tensor.type, "bool");
}

/// Their scales may lie in a shard that was not taken.
void warn_of_lone_fp8(const wm::Catalog& catalog, const Finder& finder, const wm::Call& call) {
  std::vector<bool> is_paired(catalog.tensor_count());
  for (const Weight& weight : finder.weights()) {
    is_paired[weight.codes] = is_paired[weight.scales] = true;
  }
  std::vector<std::string_view> lone;
  for (std::uint64_t index = 0; index < is_paired.size(); ++index) {
    const wm::Tensor tensor = catalog.tensor(index);
    if (!is_paired[index] && (tensor.flags & WM_TENSOR_HIDDEN) == 0 && tensor.shape.size() > 1 &&
        float_types::find(tensor.type.name) != nullptr && may_be_codes(tensor)) {
      lone.push_back(tensor.name);
    }
  }
  if (lone.empty()) return;
  call.note(wm::cat("warning: no scales were found for ", first_and_rest(lone[0], lone.size()),
                    ", so those FP8 numbers are taken as they stand"));
}

}  // namespace

std::span<const Spelling> spellings() { return kSpellings; }

Finder::Finder(const wm::Catalog& catalog) {
  std::vector<std::uint64_t> candidates;
  for (std::uint64_t index = 0; index < catalog.tensor_count(); ++index) {
    const wm::Tensor tensor = catalog.tensor(index);
    if ((tensor.flags & WM_TENSOR_HIDDEN) == 0 && may_be_codes(tensor)) candidates.push_back(index);
  }
  for (std::uint64_t index = 0; !candidates.empty() && index < catalog.tensor_count(); ++index) {
    by_name_.emplace(catalog.tensor(index).name, index);
  }
  for (const std::uint64_t codes : candidates) {
    const std::string_view name = catalog.tensor(codes).name;
    for (const Spelling& spelling : kSpellings) {
      if (!name.ends_with(spelling.codes)) continue;
      const std::string_view stem = name.substr(0, name.size() - spelling.codes.size());
      const auto scales = find(wm::cat(stem, spelling.scales));
      if (!scales) continue;
      weights_.push_back({codes, *scales, &spelling, spelling.codes == "weight" ? name : stem});
      break;
    }
  }
}

std::optional<std::uint64_t> Finder::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<std::uint64_t> Finder::starting_with(std::string_view prefix) const {
  std::vector<std::uint64_t> tensors;
  for (auto next = by_name_.lower_bound(prefix);
       next != by_name_.end() && next->first.starts_with(prefix); ++next) {
    tensors.push_back(next->second);
  }
  return tensors;
}

std::string first_and_rest(std::string_view first, std::uint64_t count) {
  return wm::cat("'", first, "'", count > 1 ? wm::cat(" and ", count - 1, " more") : "");
}

void warn_if_unscaled(const wm::Catalog& catalog, const wm::Call& call) {
  const Finder finder(catalog);
  warn_of_lone_fp8(catalog, finder, call);
  if (finder.weights().empty()) return;
  const Weight& first = finder.weights().front();
  const std::string remedy =
      first.spelling->form == Form::kOther
          ? wm::cat("those of ", first.spelling->scheme, " cannot be applied")
          : "the view dequantize applies them with dequantize.scales=true";
  call.note(wm::cat("warning: not scaled, so not the model's values: ",
                    first_and_rest(catalog.tensor(first.codes).name, finder.weights().size()),
                    ". The scales lie in tensors such as '", catalog.tensor(first.scales).name,
                    "'; ", remedy));
}

}  // namespace scaled_weights
