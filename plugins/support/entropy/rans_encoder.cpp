// The encoding loops. rans.hpp has the arithmetic.
#include <array>
#include <cassert>
#include <cstring>

#include "support/entropy/rans_wide.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/entropy/rans_encoder.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h

#include "support/entropy/rans-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace entropy::HWY_NAMESPACE {

HWY_INLINE void encode_one(const Tables& tables, std::uint32_t context, std::uint8_t symbol,
                           std::uint32_t& state, Outputs& out) {
  const std::uint32_t entry = tables.entries[context << 8 | symbol];
  const std::uint32_t frequency = (1U << tables.precision) - others_of(entry);
  assert(frequency != 0 && start_of(entry) + frequency <= 1U << tables.precision);
  if ((entry & kEscapeTag) != 0) *--out.literals = symbol;
  if (state >> (kStateBits - tables.precision) >= frequency) {
    out.words -= kWordBytes;
    std::memcpy(out.words, &state, kWordBytes);
    state >>= kWordBits;
  }
  // The state holds `frequency` times the quotient already, and `others` times more makes 2^P.
  state += state / frequency * others_of(entry) + start_of(entry);
}

#if HWY_TARGET != HWY_SCALAR

/// For each set, the byte shuffle that collects the words of all other lanes at a vector's end.
alignas(64) constexpr auto kCollect = [] {
  std::array<std::array<std::uint8_t, kWordSlack>, 1 << kLanes> shuffles{};
  for (unsigned set = 0; set < shuffles.size(); ++set) {
    unsigned next = kWordSlack;
    for (std::uint8_t byte = kWordBytes * kLanes; byte-- != 0;) {
      if ((set >> byte / kWordBytes & 1) == 0) shuffles[set][--next] = byte;
    }
  }
  return shuffles;
}();

/// The set of lanes whose entry has kEscapeTag.
HWY_INLINE std::uint64_t escapes_in(Vector entries) {
  static_assert(kEscapeTag << 31 == 0x80000000, "the shift makes a sign of it");
  return set_of(less(hn::ShiftLeft<31>(entries), hn::Zero(kStates)));
}

/// The quotient, or one more. It is below 2^21, so that single precision errs by less than a half.
HWY_INLINE Vector divide_roughly(Vector dividend, Vector divisor) {
  const hn::RebindToFloat<States> floats;
  const auto quotient = hn::Div(hn::ConvertTo(floats, hn::BitCast(kSigned, dividend)),
                                hn::ConvertTo(floats, hn::BitCast(kSigned, divisor)));
  // Adding 2^23 leaves the nearest integer in the mantissa.
  const auto bias = hn::Set(floats, 0x1p23F);
  return hn::BitCast(kStates, hn::Xor(hn::Add(quotient, bias), bias));
}

/// Writes a word from each lane that has no room for its symbol.
HWY_INLINE Vector renormalise(Vector state, Vector frequency, int precision, std::uint8_t*& words) {
  const auto fits = less(hn::ShiftRightSame(state, kStateBits - precision), frequency);
  const std::size_t set = set_of(fits);
  const auto shuffle = hn::Load(kBlock, kCollect[set].data());
  hn::StoreU(hn::TableLookupBytes(hn::TruncateTo(kWords, state), shuffle), kBlock,
             words - kWordSlack);
  words -= kWordBytes * (kLanes - hwy::PopCount(set));
  return hn::IfThenElse(fits, state, hn::ShiftRight<kWordBits>(state));
}

/// Puts a symbol into each state. A quotient that is one too high shows in a negative rest. It adds
/// 2^P and takes `frequency` away, so subtracting `others` makes the result exact on every
/// processor.
HWY_INLINE Vector push(Vector state, Vector entry, Vector frequency, int precision) {
  const Vector rough = divide_roughly(state, frequency);
  const Vector rest = hn::Sub(state, hn::Mul(rough, frequency));
  const Vector excess = hn::IfThenElseZero(less(rest, hn::Zero(kStates)), others_in(entry));
  return hn::Add(hn::Add(hn::ShiftLeftSame(rough, precision), starts_in(entry)),
                 hn::Sub(rest, excess));
}

/// Writes the literals of one round, last first. Most rounds have none.
template <std::size_t kWays>
HWY_INLINE void put_literals(const std::uint32_t* entries, const std::uint8_t* symbols,
                             Outputs& out) {
  Vector tags = hn::Zero(kStates);
  for (std::size_t way = 0; way < kWays; way += kLanes) {
    tags = hn::Or(tags, hn::Load(kStates, entries + way));
  }
  if (HWY_LIKELY(escapes_in(tags) == 0)) return;
  std::uint64_t escapes = 0;
  for (std::size_t way = 0; way < kWays; way += kLanes) {
    escapes |= escapes_in(hn::Load(kStates, entries + way)) << way;
  }
  out.put_literals(escapes, symbols);
}

/// Encodes whole rounds. Look-ups do not depend on the states, so each is made a round ahead and
/// fills the time that the divisions take, which measured 30% faster. A round of more than kWays
/// counts as several.
template <std::size_t kWays>
Outputs encode_rounds(Tables tables, std::span<std::uint32_t> all_states,
                      std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                      Outputs out) {
  assert(!symbols.empty() && symbols.size() % kWays == 0);
  const int precision = static_cast<int>(tables.precision);
  const Vector total = hn::Set(kStates, 1U << precision);
  HWY_ALIGN std::array<std::uint16_t, kWays> keys;  // A context above a symbol.
  HWY_ALIGN std::array<std::uint32_t, kWays> entries;
  const auto make_keys = [&](std::size_t at) HWY_ATTR {
    const hn::CappedTag<std::uint8_t, kFewestVectorWays> bytes;
    for (std::size_t way = 0; way < kWays; way += kFewestVectorWays) {
      const auto context = contexts == nullptr ? hn::Zero(bytes)
                                               : hn::Min(hn::LoadU(bytes, contexts + at + way),
                                                         hn::Set(bytes, tables.last_context));
      hn::StoreInterleaved2(hn::LoadU(bytes, &symbols[at + way]), context, bytes,
                            reinterpret_cast<std::uint8_t*>(&keys[way]));
    }
  };
  make_keys(symbols.size() - kWays);
  for (std::size_t way = 0; way < kWays; ++way) entries[way] = tables.entries[keys[way]];
  for (std::size_t at = symbols.size(); at != 0;) {
    at -= kWays;
    std::uint32_t* states = &all_states[at & (all_states.size() - 1)];
    make_keys(at == 0 ? 0 : at - kWays);
    put_literals<kWays>(entries.data(), &symbols[at], out);
#pragma GCC unroll 1
    for (std::size_t way = kWays; way != 0;) {
      way -= kLanes;
      const Vector entry = hn::Load(kStates, &entries[way]);
      const Vector frequency = hn::Sub(total, others_in(entry));
      const Vector state =
          renormalise(hn::LoadU(kStates, states + way), frequency, precision, out.words);
      hn::StoreU(push(state, entry, frequency, precision), kStates, states + way);
      hn::Store(look_up(tables.entries, &keys[way]), kStates, &entries[way]);
    }
  }
  return out;
}

#endif

/// Takes the symbols after the last whole round one at a time, and then the rounds.
Outputs encode(Tables tables, std::span<std::uint32_t> states,
               std::span<const std::uint8_t> symbols, const std::uint8_t* contexts, Outputs out) {
  const std::size_t last_way = states.size() - 1;
  for (std::size_t left = symbols.size(); left != 0;) {
#if HWY_TARGET != HWY_SCALAR
    if (states.size() >= kFewestVectorWays && (left & last_way) == 0) {
      EncodeRounds* rounds = encode_rounds<kFewestVectorWays>;
      if (states.size() >= kManyWays) {
        EncodeRounds* wide = wide_encoder(contexts != nullptr);
        rounds = wide != nullptr ? wide : encode_rounds<kManyWays>;
      }
      return rounds(tables, states, symbols.first(left), contexts, out);
    }
#endif
    --left;
    encode_one(tables, tables.choose(contexts, left), symbols[left], states[left & last_way], out);
  }
  return out;
}

}  // namespace entropy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace entropy {

HWY_EXPORT(encode);

Outputs encode_symbols(const Tables& tables, std::span<std::uint32_t> states,
                       std::span<const std::uint8_t> symbols, const std::uint8_t* contexts,
                       Outputs out) {
  assert(is_way_count(states.size()) && std::ranges::all_of(states, is_normalised));
  out = HWY_DYNAMIC_DISPATCH(encode)(tables, states, symbols, contexts, out);
  assert(std::ranges::all_of(states, is_normalised));
  return out;
}

}  // namespace entropy
#endif
