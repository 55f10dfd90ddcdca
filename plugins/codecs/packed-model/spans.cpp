// The quick method for 4-bit codes. A group with an outlier has a large scale, and its other codes
// crowd around zero. So a bit for each group of 32 or 64 codes chooses between two tables.
#include "codecs/packed-model/codec.hpp"
#include "codecs/packed-model/span_kernels.hpp"
#include "support/nibble-rans/tables.hpp"

namespace packed {
namespace {

using entropy::kBit;
using nibble_rans::Counts;
using nibble_rans::kRound;
using nibble_rans::Table;

constexpr std::size_t kRoundBytes = kRound / 2;
constexpr std::size_t kSpanBytes = kSpan / 2;
/// The bytes that pass through all stages together, in the first-level cache.
constexpr std::size_t kTileBytes = kMostJudgedBytes;
constexpr std::size_t kTileSpans = kTileBytes / kSpanBytes;
/// Tuned: tables are fitted to about this many rounds, and weights to a quarter of them.
constexpr std::size_t kSampleRounds = 128;
/// Tuned: eight bits cannot describe a table with a commoner nibble well.
constexpr unsigned kMostSlots = 128;
/// More than the method, the width of a group and two tables take.
constexpr std::size_t kHeadBytes = 64;
constexpr std::uint64_t kEachByte = 0x0101010101010101;

std::size_t flag_bytes(std::size_t bytes, std::size_t spans_in_group) {
  return spans_in_group == 0 ? 0 : (bytes / kSpanBytes / spans_in_group + 7) / 8;
}

struct Tile {
  alignas(64) std::array<std::uint8_t, 2 * kTileBytes> nibbles;
  std::array<std::uint8_t, kTileSpans> classes{};
};

/// Tells groups of rare codes from groups of common ones.
class Scale {
 public:
  explicit Scale(const Counts& counts) {
    std::uint64_t total = 0;
    for (const std::uint32_t count : counts) total += count + 1;
    std::uint64_t sum = 0;
    for (std::size_t nibble = 0; nibble < 16; ++nibble) {
      // The cost of the nibble in sixteenths of a bit.
      const std::uint64_t cost =
          entropy::log2_fixed(total) - entropy::log2_fixed(counts[nibble] + 1);
      weights_[nibble] = static_cast<std::uint8_t>(std::min<std::uint64_t>(16 * cost / kBit, 127));
      sum += std::uint64_t{weights_[nibble]} * (counts[nibble] + 1);
    }
    usual_ = static_cast<int>(sum * kSpan / total);
  }

  void judge(wm::Bytes bytes, std::uint8_t* verdicts) const {
    judge_spans(bytes, weights_, usual_, verdicts);
  }

 private:
  alignas(16) std::array<std::uint8_t, 16> weights_{};
  int usual_ = 0;
};

/// Counts the nibbles of about `rounds` rounds, by their spans' verdicts if there is a scale.
std::array<Counts, 4> count_sample(wm::Bytes bytes, std::size_t rounds, const Scale* scale,
                                   Tile& tile) {
  std::array<Counts, 4> counts{};
  const std::size_t stride = (bytes.size() / kRoundBytes / rounds | 1) * kRoundBytes;
  for (std::size_t at = 0; at < bytes.size(); at += stride) {
    split_nibbles(bytes.subspan(at, kRoundBytes), tile.nibbles.data());
    if (scale != nullptr) scale->judge(bytes.subspan(at, kRoundBytes), tile.classes.data());
    count_nibbles(nibble_rans::Tables{{}, kSpan, 0}, std::span(tile.nibbles).first(kRound),
                  tile.classes.data(), counts.data());
  }
  return counts;
}

struct Plan {
  std::size_t spans_in_group = 0;  ///< 0, 1 or 2: also the bit of a verdict that is the class.
  std::vector<Table> tables;
  std::uint64_t cost = UINT64_MAX;  ///< Of a byte.
};

Plan choose_plan(const std::array<Counts, 4>& by_verdict) {
  Plan plan;
  std::array<std::array<Counts, 2>, 3> counts{};
  for (std::size_t spans = 0; spans < counts.size(); ++spans) {
    std::uint64_t total = 0;
    for (std::size_t verdict = 0; verdict < by_verdict.size(); ++verdict) {
      for (std::size_t nibble = 0; nibble < 16; ++nibble) {
        counts[spans][(verdict & spans) != 0 ? 1 : 0][nibble] += by_verdict[verdict][nibble];
        total += by_verdict[verdict][nibble];
      }
    }
    const std::uint64_t cost = entropy::ideal_cost(counts[spans][0]) +
                               entropy::ideal_cost(counts[spans][1]) +
                               (spans == 0 ? 0 : total * kBit / (spans * kSpan));
    if (2 * cost / total < plan.cost) plan = {spans, {}, 2 * cost / total};
  }
  const auto used = std::span(counts[plan.spans_in_group]).first(plan.spans_in_group == 0 ? 1 : 2);
  // A stride above one gives every nibble a slot.
  plan.tables = nibble_rans::fit_tables(used, 2, 16).by_class;
  return plan;
}

/// Turns a tile's verdicts into classes, and adds the class of each group to flags that are 0.
void store_flags(std::size_t spans_in_group, wm::Buffer classes, std::uint8_t* flags) {
  // The product's top byte has byte i, or byte 2i, as its bit i.
  const std::uint64_t gather = spans_in_group == 1 ? 0x0102040810204080 : 0x0100020004000800;
  for (std::size_t eight = 0; eight < classes.size() / 8; ++eight) {
    std::uint64_t word = 0;
    std::memcpy(&word, &classes[8 * eight], sizeof word);
    word = word >> (spans_in_group - 1) & kEachByte;
    std::memcpy(&classes[8 * eight], &word, sizeof word);
    const std::uint64_t bits = word * gather >> 56;
    if (spans_in_group == 1) {
      flags[eight] = static_cast<std::uint8_t>(bits);
    } else {
      flags[eight / 2] |= static_cast<std::uint8_t>(bits << eight % 2 * 4);
    }
  }
}

void load_flags(std::size_t spans_in_group, const std::uint8_t* flags, wm::Buffer classes) {
  // Bit i goes to byte i, or to bytes 2i and 2i + 1. Adding 127 carries any bit of a byte to its
  // top.
  const std::uint64_t bits = spans_in_group == 1 ? 0x8040201008040201 : 0x0808040402020101;
  for (std::size_t eight = 0; eight < classes.size() / 8; ++eight) {
    const std::uint64_t byte =
        spans_in_group == 1 ? flags[eight] : flags[eight / 2] >> eight % 2 * 4;
    const std::uint64_t spread = ((byte * kEachByte & bits) + 127 * kEachByte) >> 7 & kEachByte;
    std::memcpy(&classes[8 * eight], &spread, sizeof spread);
  }
}

}  // namespace

wm::Bytes encode_spans(const wm::Encoder& step, std::uint64_t most_cost,
                       entropy::BlockEncoder& blocks) {
  const wm::Bytes all = step.input().bytes;
  const wm::Bytes bytes = all.first(all.size() / kRoundBytes * kRoundBytes);
  Tile tile;
  const Scale scale(count_sample(bytes, kSampleRounds / 4, nullptr, tile)[0]);
  const Plan plan = choose_plan(count_sample(bytes, kSampleRounds, &scale, tile));
  if (plan.cost > most_cost) return {};
  for (const Table& table : plan.tables) {
    if (std::ranges::max(table.frequency) > kMostSlots) return {};
  }

  std::vector<std::uint8_t> flags(flag_bytes(bytes.size(), plan.spans_in_group));
  const wm::Buffer room =
      step.allocate(kHeadBytes + all.size() + nibble_rans::Encoder::room_for(2 * kTileBytes));
  nibble_rans::Encoder encoder({plan.tables, kSpan, 0}, room);
  tile.classes.fill(0);
  for (std::size_t end = bytes.size(); end != 0;) {
    const std::size_t first = (end - 1) / kTileBytes * kTileBytes;
    const wm::Bytes some = bytes.subspan(first, end - first);
    split_nibbles(some, tile.nibbles.data());
    if (plan.spans_in_group != 0) {
      scale.judge(some, tile.classes.data());
      store_flags(plan.spans_in_group, std::span(tile.classes).first(some.size() / kSpanBytes),
                  &flags[flag_bytes(first, plan.spans_in_group)]);
    }
    const nibble_rans::Ahead ahead{{{&bytes[first - std::min(first, kTileBytes)], kRoundBytes}}};
    if (!encoder.prepend(std::span(tile.nibbles).first(2 * some.size()), tile.classes.data(),
                         ahead)) {
      return {};
    }
    end = first;
  }

  wm::Builder head;
  const auto [map, changes] = describe_tables(plan.tables);
  head.u8(static_cast<std::uint8_t>(Method::kSpans)).varint(plan.spans_in_group).put(map);
  put_block(changes, {}, blocks, head);
  head.put(flags).put(all.subspan(bytes.size()));
  return put_before(head, room, encoder.finish().size());
}

void decode_spans(const wm::Decoder& step, wm::Cursor& in, entropy::BlockDecoder& blocks) {
  const wm::Buffer all = step.restored();
  const wm::Buffer bytes = all.first(all.size() / kRoundBytes * kRoundBytes);
  const std::size_t spans_in_group = in.varint(2, "the number of spans in a group");
  const std::vector<Table> tables =
      nibble_rans::read_tables(in, spans_in_group == 0 ? 1 : 2, blocks);
  const wm::Bytes flags = in.take(flag_bytes(bytes.size(), spans_in_group));
  wm::copy(in.take(all.size() - bytes.size()), all.subspan(bytes.size()));

  nibble_rans::Decoder decoder({tables, kSpan, 0}, in.rest(), 2 * bytes.size());
  Tile tile;
  for (std::size_t first = 0; first < bytes.size(); first += kTileBytes) {
    const wm::Buffer some = bytes.subspan(first, std::min(kTileBytes, bytes.size() - first));
    if (spans_in_group != 0) {
      load_flags(spans_in_group, &flags[flag_bytes(first, spans_in_group)],
                 std::span(tile.classes).first(some.size() / kSpanBytes));
    }
    decoder.decode(tile.classes.data(), std::span(tile.nibbles).first(2 * some.size()),
                   {{{some.data(), kRoundBytes}}});
    join_nibbles(tile.nibbles.data(), some);
    step.progress(first + some.size());
  }
  decoder.finish();
}

}  // namespace packed
