#include "codecs/float-model/leaning.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "support/entropy/description.hpp"

namespace floats {
namespace {

/// The most bytes of words that a kernel reads for a tile.
constexpr std::size_t kTileOfWords = entropy::kWordBytes * kTile + kSlack;

}  // namespace

void LeaningTables::lay_out() {
  constexpr int kPlaces = kLeaningSymbols;
  for (std::size_t first = 0; first < count() * kLeaningSymbols; first += kLeaningSymbols) {
    std::array<int, kLeaningSymbols>
        left{};  // Slots without a place, or -1 once the bucket is full.
    std::copy_n(&frequencies[first], left.size(), left.begin());
    for (std::size_t filled = 0; filled < left.size(); ++filled) {
      const auto own = std::ranges::find_if(left, [](int n) { return n >= 0 && n <= kPlaces; });
      assert(own != left.end());  // The open buckets have just the room for what is left.
      const std::size_t bucket = first + (own - left.begin());
      const int places = std::exchange(*own, -1);
      own_places[bucket] = static_cast<std::uint8_t>(places);
      if (places == kPlaces) continue;
      const auto alias = std::ranges::find_if(left, [](int n) { return n > kPlaces; });
      assert(alias != left.end());
      *alias -= kPlaces - places;
      aliases[bucket] = static_cast<std::uint8_t>(alias - left.begin());
      alias_ranks[bucket] = static_cast<std::uint8_t>(*alias - places);
    }
  }
}

LeaningDecoder::LeaningDecoder(const wm::Call& call, wm::Cursor& in, std::size_t count,
                               bool has_means, entropy::BlockDecoder& coder)
    : tail_(call.scratch<std::uint8_t>(2 * kTileOfWords)) {
  stream_.tables.has_means = has_means;
  if (has_means) stream_.tables.groups = in.u8();
  if (stream_.tables.groups != 1 && stream_.tables.groups != kMostGroups)
    wm::damaged("the residuals have ", stream_.tables.groups, " groups of tables");
  read_tables(in);
  stream_.tables.odds.fill(kEvenOdds);
  if (has_means) wm::copy(in.take(kOddsCount), stream_.tables.odds);
  stream_.by_slot = call.scratch<std::uint32_t>(stream_.tables.count() << kSlotBits);

  stream_.ways = in.varint(kMostLeaningWays, "the number of ways");
  if ((stream_.ways != kFewestLeaningWays && stream_.ways != kMostLeaningWays) ||
      2 * stream_.ways > count)
    wm::damaged(count, " residuals cannot have ", stream_.ways, " ways");
  coded_ = count - 2 * stream_.ways;
  for (std::uint32_t& state : std::span(stream_.states).first(stream_.ways)) {
    state = in.u32();
    if (!entropy::is_normalised(state)) wm::damaged("the residuals start from an impossible state");
  }

  const std::size_t literal_count = in.varint(count, "the number of literals");
  const wm::Buffer literals = call.scratch<std::uint8_t>(literal_count + kTile + kSlack);
  coder.decode(in, {}, literals.first(literal_count));
  stream_.literals = literals.data();
  literals_end_ = literals.data() + literal_count;

  const wm::Bytes words = in.take(entropy::kWordBytes * in.varint(count, "the number of words"));
  stream_.words = words.data();
  words_end_ = words.data() + words.size();
}

void LeaningDecoder::read_tables(wm::Cursor& in) {
  entropy::TableReader reader(in, kSlotBits - 1);
  wm::Buffer unfilled(stream_.tables.frequencies.data(), stream_.tables.count() * kLeaningSymbols);
  while (!unfilled.empty()) {
    const auto [halves, shares] = reader.read();
    if (shares > unfilled.size() / kLeaningSymbols) wm::damaged("there are too many tables");
    if (std::ranges::max(halves) > UINT8_MAX / 2 ||
        std::ranges::max(halves.subspan(kLeaningSymbols)) != 0) {
      wm::damaged("a table of magnitudes has an impossible frequency");
    }
    for (std::size_t at = 0; at < shares * kLeaningSymbols; ++at)
      unfilled[at] = static_cast<std::uint8_t>(2 * halves[at % kLeaningSymbols]);
    unfilled = unfilled.subspan(shares * kLeaningSymbols);
  }
  stream_.tables.lay_out();
}

void LeaningDecoder::read(const std::uint8_t* contexts, wm::Buffer residuals,
                          const entropy::Soon& soon) {
  assert(residuals.size() <= kTile);
  const wm::Bytes words(stream_.words, words_end_);
  if (!tail_.empty() && words.size() < kTileOfWords) {
    wm::copy(words, tail_);
    stream_.words = std::exchange(tail_, {}).data();
    words_end_ = stream_.words + words.size();
  }
  const std::size_t coded = std::min(residuals.size(), coded_);
  decode_leaning(stream_, contexts, residuals.first(coded),
                 entropy::Errand(soon, coded / kFewestLeaningWays));
  coded_ -= coded;
  for (std::uint8_t& residual : residuals.subspan(coded)) {
    residual = static_cast<std::uint8_t>(stream_.states[carried_ / 2] >> 8 * (carried_ % 2));
    ++carried_;
  }
  if (stream_.words > words_end_) wm::damaged("the residuals run out of words");
  if (stream_.literals > literals_end_) wm::damaged("the residuals run out of literals");
}

void LeaningDecoder::finish() const {
  const bool at_rest = std::all_of(stream_.states.begin(), stream_.states.begin() + stream_.ways,
                                   [](std::uint32_t state) { return state / kCarrier == 1; });
  if (!at_rest || stream_.words != words_end_ || stream_.literals != literals_end_)
    wm::damaged("the residuals do not end where they should");
}

}  // namespace floats
