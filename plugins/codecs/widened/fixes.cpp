#include "codecs/widened/fixes.hpp"

#include <algorithm>

#include "codecs/widened/blocks.hpp"

namespace widened {
namespace {

/// Only zeros are ever negated.
wm::Bytes contexts_of(Number number, std::span<const Pattern> predicted, const wm::Call& call) {
  const wm::Buffer contexts = call.scratch(predicted.size());
  std::ranges::transform(predicted, contexts.begin(), [sign = sign_of(number)](Pattern pattern) {
    return (pattern & ~sign) == 0 ? 1 : 0;
  });
  return contexts;
}

}  // namespace

void write_fixes(Number number, std::span<const Pattern> predicted, std::span<const Pattern> actual,
                 const wm::Call& call, entropy::BlockEncoder& coder, wm::Builder& out) {
  const bool has_fixes = !std::ranges::equal(predicted, actual);
  out.varint(has_fixes ? 1 : 0);
  if (!has_fixes) return;
  const wm::Buffer fixes = call.scratch(actual.size());
  std::vector<Pattern> escapes;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    fixes[i] = fix_for(number, predicted[i], actual[i]);
    if (fixes[i] == kEscape) escapes.push_back(actual[i]);
  }
  put_block(fixes, contexts_of(number, predicted, call), coder, out);
  put_patterns(number, escapes, coder, out);
}

void apply_fixes(Number number, std::span<Pattern> patterns, const wm::Call& call, wm::Cursor& in,
                 entropy::BlockDecoder& coder) {
  if (in.varint(1, "the flag for fixes") == 0) return;
  const wm::Buffer fixes = call.scratch(patterns.size());
  take_block(in, contexts_of(number, patterns, call), coder, fixes);
  if (std::ranges::max(fixes) > kEscape) wm::damaged("a fix is of no known kind");
  const Pattern sign = sign_of(number);
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    const Pattern fix = fixes[i];
    patterns[i] =
        (patterns[i] ^ (fix == kNegated ? sign : 0)) + (fix > kNegated ? fix - kNoStep : 0);
  }
  auto place = fixes.begin();
  for (const Pattern escape :
       take_patterns(number, std::ranges::count(fixes, kEscape), in, coder)) {
    place = std::find(place, fixes.end(), kEscape);
    patterns[place++ - fixes.begin()] = escape;
  }
}

}  // namespace widened
