#include "support/delta/selection.hpp"

#include <bit>

#include "support/delta/kernels.hpp"

namespace delta {
namespace {

enum WordKind : std::uint8_t { kNone, kAll, kSome };

}  // namespace

template <class Bits>
Selection::Selection(std::size_t total, Bits bits) : words_(divide_up(total, 64)), total_(total) {
  std::size_t kept = 0;
  for (std::size_t first = 0; first < total; first += 64) {
    const std::uint64_t word = bits(first / 64) & full_word(first);
    words_[kept] = {first, word};
    kept += word != 0 ? 1 : 0;
  }
  words_.resize(kept);
  for (const Word& word : words_) count_ += ~word.bits == 0 ? 64 : std::popcount(word.bits);
}

Selection Selection::of_changes(const Pairs& pairs) {
  std::vector<std::uint64_t> changes(divide_up(pairs.count(), 64));
  find_changes(pairs, changes.data());
  return {pairs.count(), [&](std::size_t index) { return changes[index]; }};
}

Selection Selection::rounded_up() const {
  Selection rounded = *this;
  rounded.count_ = 0;
  for (Word& word : rounded.words_) {
    word.bits = full_word(word.first);
    rounded.count_ += std::min<std::size_t>(64, total_ - word.first);
  }
  return rounded;
}

std::size_t Selection::write(wm::Buffer out, entropy::BlockEncoder& encoder) const {
  std::vector<std::uint8_t> kinds(divide_up(total_, 64), kNone);
  std::vector<std::uint8_t> masks(8 * words_.size());
  std::size_t mask_count = 0;
  for (const auto& [first, bits] : words_) {
    kinds[first / 64] = bits == full_word(first) ? kAll : kSome;
    if (bits != full_word(first)) store(bits, masks.data(), mask_count++);
  }
  const std::size_t size = encoder.encode(kinds, {}, out, kShortBlock);
  return size +
         encoder.encode(wm::Bytes(masks).first(8 * mask_count), {}, out.subspan(size), kShortBlock);
}

Selection Selection::read(wm::Bytes stream, std::size_t total, entropy::BlockDecoder& decoder) {
  wm::Cursor in(stream, "the selection");
  std::vector<std::uint8_t> kinds(divide_up(total, 64));
  decoder.decode(in, {}, kinds);
  std::size_t mask_count = 0;
  for (const std::uint8_t kind : kinds) {
    if (kind > kSome) wm::damaged("the selection has a word of kind ", kind);
    mask_count += kind / kSome;
  }
  // One spare mask lets every word load one without a branch.
  std::vector<std::uint8_t> masks(8 * (mask_count + 1));
  decoder.decode(in, {}, wm::Buffer(masks).first(8 * mask_count));
  in.expect_end();

  return {total, [&, next = std::size_t{0}](std::size_t index) mutable {
            const std::uint64_t some = kinds[index] / kSome;
            const std::uint64_t all = kinds[index] % kSome;
            const std::uint64_t mask = load<std::uint64_t>(masks.data(), next);
            next += some;
            return (mask & -some) | -all;
          }};
}

std::optional<std::vector<Range>> Selection::ranges() const {
  std::vector<Range> ranges;
  for (const auto& [first, bits] : words_) {
    if (bits != full_word(first)) return std::nullopt;
    if (ranges.empty() || ranges.back().first + ranges.back().count != first)
      ranges.push_back({first, 0});
    ranges.back().count += std::min<std::size_t>(64, total_ - first);
  }
  return ranges;
}

template <class Move>
void Selection::visit(std::size_t width, Move move) const {
  with_width(width, [&]<class Value>(Value) {
    std::size_t packed = 0;
    for (auto [first, word] : words_) {
      if (word == ~std::uint64_t{0}) {
        move(first * sizeof(Value), packed, 64 * sizeof(Value));
        packed += 64 * sizeof(Value);
        continue;
      }
      // Few words have more than two values. Moving a lone one twice spares a branch.
      while (word != 0) {
        const std::uint64_t rest = word & (word - 1);
        const std::size_t has_second = rest != 0 ? 1 : 0;
        move((first + std::countr_zero(word)) * sizeof(Value), packed, sizeof(Value));
        packed += has_second * sizeof(Value);
        move((first + std::countr_zero(rest | (word & (has_second - 1)))) * sizeof(Value), packed,
             sizeof(Value));
        packed += sizeof(Value);
        word = rest & (rest - 1);
      }
    }
  });
}

void Selection::gather(wm::Bytes all, std::size_t width, wm::Buffer selected) const {
  visit(width, [=](std::size_t spread, std::size_t packed, std::size_t size) {
    std::memcpy(&selected[packed], &all[spread], size);
  });
}

void Selection::scatter(wm::Bytes selected, std::size_t width, wm::Buffer all) const {
  visit(width, [=](std::size_t spread, std::size_t packed, std::size_t size) {
    std::memcpy(&all[spread], &selected[packed], size);
  });
}

std::uint64_t Selection::full_word(std::size_t first) const {
  return ~std::uint64_t{0} >> (64 - std::min<std::size_t>(64, total_ - first));
}

}  // namespace delta
