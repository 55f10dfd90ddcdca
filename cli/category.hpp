#pragma once

#include <algorithm>

#include "base/text.hpp"

namespace weightmill::cli {

/// What a tensor is for, told from its name: embedding, attention, mlp, norm, lm_head or other.
inline const char* tensor_category(std::string_view tensor) {
  // The dots around it let a pattern ask for a whole piece of the name.
  const std::string name = cat('.', lower_case(tensor), '.');
  const auto has = [&](std::initializer_list<std::string_view> patterns) {
    return std::any_of(patterns.begin(), patterns.end(), [&](std::string_view pattern) {
      return name.find(pattern) != std::string::npos;
    });
  };
  // The order matters: attn_norm is a norm, and attn_output is attention.
  if (has({"norm", ".ln_", ".ln."})) return "norm";
  if (has({"token_embd", "embed_tokens", "embedding", ".wte.", ".wpe."})) return "embedding";
  if (has({"attn", "attention", ".wq.", ".wk.", ".wv.", ".wo."}) && !has({"reludense"}))
    return "attention";
  if (has({"ffn", "mlp", "feed", ".intermediate.", ".output.dense.", "reludense", ".fc1.",
           ".fc2."})) {
    return "mlp";
  }
  return has({"lm_head", ".output."}) ? "lm_head" : "other";
}

}  // namespace weightmill::cli
