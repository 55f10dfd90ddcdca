#include <algorithm>
#include <cassert>
#include <cstring>

#include "support/entropy/description.hpp"
#include "support/entropy/entropy.hpp"

namespace entropy {

void BlockDecoder::open(wm::Cursor& in, std::size_t count) {
  kind_ = static_cast<BlockKind>(in.u8());
  count_ = count;
  position_ = 0;
  if (kind_ == BlockKind::kStored || kind_ == BlockKind::kRepeated) {
    literals_ = in.take(kind_ == BlockKind::kStored ? count : 1);
    return;
  }
  if (kind_ != BlockKind::kCoded) {
    wm::damaged("an entropy block is of the unknown kind ", static_cast<unsigned>(kind_));
  }
  const unsigned shape = in.u8();
  tables_.precision = shape >> kPrecisionShift;
  ways_ = std::size_t{1} << shape % (1U << kPrecisionShift);
  if (tables_.precision < kMinPrecision || tables_.precision > kMaxPrecision ||
      !is_way_count(ways_)) {
    wm::damaged("an entropy block has ", ways_, " ways and a precision of ", tables_.precision);
  }
  tables_.last_context = in.u8();
  escape_ = in.u8();
  read_tables(in);
  read_states(in);
  read_literals(in);
  words_ = in.take(kWordBytes * in.varint(count, "an entropy block's word count"));
  in_tail_ = false;
}

void BlockDecoder::read_tables(wm::Cursor& in) {
  const unsigned precision = tables_.precision;
  std::span<std::uint32_t> unfilled = entries_.take((tables_.last_context + 1U) << precision);
  tables_.entries = unfilled.data();
  TableReader reader(in, precision);
  while (!unfilled.empty()) {
    const auto [frequencies, shares] = reader.read();
    if (shares > unfilled.size() >> precision) wm::damaged("an entropy block has too many tables");
    std::uint32_t start = 0;
    for (unsigned symbol = 0; symbol < 256; ++symbol) {
      const std::uint32_t frequency = frequencies[symbol];
      std::ranges::fill(unfilled.subspan(start, frequency),
                        make_entry((1U << precision) - frequency, start, symbol));
      start += frequency;
    }
    assert(start == 1U << precision);  // The reader refuses any other sum.
    for (std::size_t share = 1; share < shares; ++share) {
      std::ranges::copy(unfilled.first(start), &unfilled[share << precision]);
    }
    unfilled = unfilled.subspan(shares << precision);
  }
}

void BlockDecoder::read_states(wm::Cursor& in) {
  for (std::size_t way = 0; way < ways_; ++way) {
    states_[way] = in.u32();
    if (!is_normalised(states_[way]))
      wm::damaged("an entropy block starts from an impossible state");
  }
}

void BlockDecoder::read_literals(wm::Cursor& in) {
  const std::size_t count = in.varint(count_, "an entropy block's literal count");
  escapes_ = count != 0;
  literals_ = {};
  if (count == 0) return;
  if (is_inner_) {
    if (in.u8() != 0) wm::damaged("the literals of a block of literals are not stored");
    literals_ = in.take(count);
    return;
  }
  if (!inner_) inner_ = std::make_unique<BlockDecoder>();
  inner_->is_inner_ = true;
  const wm::Buffer literals = decoded_literals_.take(count);
  inner_->decode(in, {}, literals);
  literals_ = literals;
}

void BlockDecoder::read(wm::Bytes contexts, wm::Buffer symbols, const Soon& soon) {
  if (symbols.size() > count_ - position_ ||
      (!contexts.empty() && contexts.size() != symbols.size())) {
    wm::fail(WM_FAULT, "the entropy decoder was called with wrong sizes");
  }
  if (kind_ == BlockKind::kCoded) {
    read_coded(tables_.last_context == 0 ? wm::Bytes() : contexts, symbols, soon);
    if (escapes_) replace_escapes(symbols);
  } else if (kind_ == BlockKind::kStored) {
    wm::copy(literals_.subspan(position_, symbols.size()), symbols);
  } else {
    std::ranges::fill(symbols, literals_[0]);
  }
  position_ += symbols.size();
}

void BlockDecoder::read_coded(wm::Bytes contexts, wm::Buffer symbols, const Soon& soon) {
  Errand errand(soon, symbols.size() / kManyWays);
  for (std::size_t at = 0; at < symbols.size();) {
    // A symbol takes at most one word, so a batch no longer than the words left needs no checks.
    if (!in_tail_ && words_.size() < kWordBytes * kBatch) {
      wm::copy(words_, tail_);
      words_ = wm::Bytes(tail_).first(words_.size());
      in_tail_ = true;
    }
    const std::size_t safe = std::max(words_.size() / kWordBytes / kBatch * kBatch, kBatch);
    const wm::Buffer batch = symbols.subspan(at, std::min(safe, symbols.size() - at));
    assert(kWordBytes * batch.size() <=
           (in_tail_ ? std::size_t(tail_.data() + tail_.size() - words_.data()) : words_.size()));
    const std::uint8_t* next =
        decode_symbols(tables_, std::span(states_).first(ways_), (position_ + at) & (ways_ - 1),
                       batch, contexts.empty() ? nullptr : &contexts[at], words_.data(), errand);
    const std::size_t used = next - words_.data();
    if (used > words_.size()) wm::damaged("an entropy block runs out of words");
    words_ = words_.subspan(used);
    errand.skip(batch.size() / kManyWays);
    at += batch.size();
  }
}

void BlockDecoder::replace_escapes(wm::Buffer symbols) {
  while (!symbols.empty()) {
    auto* found = static_cast<std::uint8_t*>(std::memchr(symbols.data(), escape_, symbols.size()));
    if (found == nullptr) return;
    if (literals_.empty()) wm::damaged("an entropy block runs out of literals");
    *found = literals_[0];
    literals_ = literals_.subspan(1);
    symbols = symbols.subspan(found + 1 - symbols.data());
  }
}

void BlockDecoder::finish() const {
  if (position_ != count_) wm::fail(WM_FAULT, "an entropy block was not read to its end");
  if (kind_ != BlockKind::kCoded) return;
  const bool at_rest = std::ranges::all_of(
      std::span(states_).first(ways_), [](std::uint32_t state) { return state == kLowestState; });
  if (!at_rest || !words_.empty() || !literals_.empty()) {
    wm::damaged("an entropy block does not end where it should");
  }
}

}  // namespace entropy
