#include "codecs/packed-model/logits.hpp"

#include <cmath>
#include <numeric>

#include "codecs/packed-model/predictor.hpp"

namespace packed {
namespace {

/// With it, a sum of all terms stays within 31 bits.
constexpr int kMostCoefficient = 2047;
/// A term that only picks out nibbles has this for them and for its buckets, so that its
/// coefficient counts sixteenths of an octave.
constexpr int kPicked = 64;
constexpr int kOctaveBits = 16;
constexpr int kFractionBits = 6;

/// round(2^(20 - i / 64)).
constexpr auto kOdds = [] {
  std::array<std::uint32_t, 1 << kFractionBits> odds{};
  double exact = 1 << 20;
  for (std::uint32_t& entry : odds) {
    entry = static_cast<std::uint32_t>(2 * exact + 1) / 2;
    exact *= 0.9892280131939755;  // 2^(-1/64)
  }
  return odds;
}();

/// The odds of each nibble, of which the greatest is 2^20.
std::array<std::uint32_t, 16> odds_of(const std::array<std::int32_t, 16>& logits) {
  const std::int64_t most = std::ranges::max(logits);
  std::array<std::uint32_t, 16> odds{};
  for (std::size_t nibble = 0; nibble < 16; ++nibble) {
    const std::int64_t below = (most - logits[nibble]) >> (kOctaveBits - kFractionBits);
    odds[nibble] =
        kOdds[below % kOdds.size()] >> std::min<std::int64_t>(below >> kFractionBits, 31);
  }
  return odds;
}

template <class Function>
std::array<std::int32_t, 16> each_nibble(Function function) {
  std::array<std::int32_t, 16> row{};
  for (int nibble = 0; nibble < 16; ++nibble) row[nibble] = function(nibble);
  return row;
}

std::array<std::int32_t, 16> pick(unsigned first, unsigned last) {
  return each_nibble(
      [=](unsigned nibble) { return nibble >= first && nibble <= last ? kPicked : 0; });
}

/// -middle, ..., count - 1 - middle.
std::vector<int> offsets(int count, int middle) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), -middle);
  return numbers;
}

}  // namespace

/// Takes the parts by turns. For one, it sums what the counts are and what the terms expect by
/// bucket, and moves each of its coefficients by a step of Newton's method.
class Logits::Fitter {
 public:
  Fitter(Logits& logits, std::span<const Counts> counts) : logits_(logits) {
    for (std::size_t part = 0; part < 3; ++part) seen_[part].resize(logits.sizes_[part]);
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const std::uint32_t total = std::accumulate(counts[index].begin(), counts[index].end(), 0U);
      if (total == 0) continue;
      used_.push_back({logits.parts_of(index), static_cast<double>(total)});
      for (std::size_t part = 0; part < 3; ++part) {
        Reals& seen = seen_[part][used_.back().parts[part]];
        std::ranges::transform(seen, counts[index], seen.begin(), std::plus<>());
      }
    }
  }

  void improve(std::size_t part) {
    std::vector<Reals> expected = expect(part);
    for (Term& term : logits_.terms_) {
      if (term.part != part) continue;
      const int before = term.coefficient;
      logits_.change(
          term, std::clamp(before + step_for(term, expected), -kMostCoefficient, kMostCoefficient));
      if (term.coefficient != before) tilt(term, term.coefficient - before, expected);
    }
  }

 private:
  using Reals = std::array<double, 16>;
  struct Class {
    std::array<std::size_t, 3> parts;
    double total;
  };

  /// The odds are never quite zero, so that no product of them is.
  static Reals real_odds(const Row& logits) {
    Reals reals{};
    std::ranges::transform(odds_of(logits), reals.begin(),
                           [](std::uint32_t odds) { return odds + 0.5; });
    return reals;
  }
  static double sum_of(const Reals& reals) {
    return std::accumulate(reals.begin(), reals.end(), 0.0);
  }

  [[nodiscard]] std::vector<Reals> expect(std::size_t part) const {
    std::array<std::vector<Reals>, 3> odds;
    for (std::size_t each = 0; each < 3; ++each) {
      for (const Row& sums : logits_.sums_[each]) odds[each].push_back(real_odds(sums));
    }
    std::vector<Reals> expected(logits_.sizes_[part]);
    for (const auto& [parts, total] : used_) {
      Reals joint{};
      for (std::size_t n = 0; n < 16; ++n) {
        joint[n] = odds[0][parts[0]][n] * odds[1][parts[1]][n] * odds[2][parts[2]][n];
      }
      const double share = total / sum_of(joint);
      for (std::size_t n = 0; n < 16; ++n) expected[parts[part]][n] += share * joint[n];
    }
    return expected;
  }

  [[nodiscard]] int step_for(const Term& term, std::span<const Reals> expected) const {
    double slope = 0;
    double curvature = 0;
    double count = 0;
    for (std::size_t bucket = 0; bucket < expected.size(); ++bucket) {
      const double total = term.by_bucket[bucket] == 0 ? 0 : sum_of(expected[bucket]);
      if (total == 0) continue;
      double first = 0;
      double second = 0;
      for (std::size_t n = 0; n < 16; ++n) {
        const double feature = term.by_bucket[bucket] * term.by_nibble[n];
        slope += feature * seen_[term.part][bucket][n];
        first += feature * expected[bucket][n];
        second += feature * feature * expected[bucket][n];
      }
      slope -= first;
      curvature += second - first * first / total;
      count += total;
    }
    if (count == 0 || curvature <= 0) return 0;
    // Far from the best, Newton's method overshoots. So a step moves a logit by about two octaves
    // at most: by that much for a term that picks, and less for another.
    constexpr double kNat = (1 << kOctaveBits) / 0.6931471805599453;
    constexpr double kLongestStep = 32;
    const double step = kNat * slope / (curvature + kPicked * kPicked * kPicked * kPicked);
    return static_cast<int>(std::lround(std::clamp(step, -kLongestStep, kLongestStep)));
  }

  static void tilt(const Term& term, int step, std::span<Reals> expected) {
    for (std::size_t bucket = 0; bucket < expected.size(); ++bucket) {
      Reals& row = expected[bucket];
      const double total = term.by_bucket[bucket] == 0 ? 0 : sum_of(row);
      if (total == 0) continue;
      const int factor = step * term.by_bucket[bucket];
      const Reals odds = real_odds(each_nibble([&](int n) { return factor * term.by_nibble[n]; }));
      std::ranges::transform(row, odds, row.begin(), std::multiplies<>());
      const double share = total / sum_of(row);
      for (double& real : row) real *= share;
    }
  }

  Logits& logits_;
  std::vector<Class> used_;
  std::array<std::vector<Reals>, 3> seen_;
};

Logits::Logits(const Model& model, bool lows)
    : sizes_(lows ? std::array<std::size_t, 3>{1, 16, kLowWatches}
                  : std::array<std::size_t, 3>{kCentres, kLevels, kWatches}),
      tables_(classes()) {
  for (std::size_t part = 0; part < 3; ++part) sums_[part].resize(sizes_[part]);
  lows ? add_terms_of_lows(model) : add_terms_of_highs(model);
}

void Logits::add_single(std::size_t part, std::size_t bucket, const Row& by_nibble) {
  terms_.push_back({part, std::vector<int>(sizes_[part]), by_nibble});
  terms_.back().by_bucket[bucket] = kPicked;
}

void Logits::add_terms_of_highs(const Model& model) {
  const unsigned shift = model.alphabet.bits - 4;
  const Alphabet nibbles{4, model.alphabet.order};
  const Row values = each_nibble([&](int n) { return nibbles.value(n) - model.zero; });
  const Row sizes = each_nibble([&](int n) { return std::abs(values[n]); });
  // Between the size and its square, since the tails of weights are heavier than a bell's.
  const Row powers = each_nibble([&](int n) { return sizes[n] * (sizes[n] + 128) >> 9; });
  const int usual = static_cast<int>(model.usual);
  const Row shoulders = each_nibble([&](int n) { return std::abs(sizes[n] - 3 * usual / 2); });
  const std::vector<int> levels = offsets(kLevels, kUsualLevel);
  std::vector<int> bends = levels;
  for (int& bend : bends) bend = bend * bend / 4;

  for (unsigned n = 0; n < 16; ++n)
    terms_.push_back({0, std::vector<int>(kCentres, kPicked), pick(n, n)});
  terms_.push_back({0, offsets(kCentres, kCentres / 2), values});
  terms_.push_back({1, levels, powers});
  terms_.push_back({1, levels, shoulders});
  terms_.push_back({1, bends, powers});
  for (std::size_t watch = 0; watch < kWatches; ++watch) {
    add_single(2, watch, pick(0, model.groups.low >> shift));
    add_single(2, watch, pick(model.groups.high >> shift, 15));
  }
}

void Logits::add_terms_of_lows(const Model& model) {
  for (std::size_t high = 0; high < 16; ++high) {
    add_single(1, high, each_nibble([](int n) { return n; }));
    // Quantisers that work in 16-bit floats round to even twice.
    add_single(1, high, each_nibble([](int n) { return n % 2 * kPicked / 2; }));
  }
  add_single(1, 0, pick(0, 0));
  add_single(1, 15, pick(15, 15));
  for (std::size_t watch = 0; watch < kWatches; ++watch) {
    add_single(2, 1 + watch, pick(0, model.groups.low % 16));
    add_single(2, 1 + kWatches + watch, pick(model.groups.high % 16, 15));
  }
}

void Logits::change(Term& term, int coefficient) {
  for (std::size_t bucket = 0; bucket < term.by_bucket.size(); ++bucket) {
    const int factor = (coefficient - term.coefficient) * term.by_bucket[bucket];
    for (std::size_t n = 0; factor != 0 && n < 16; ++n) {
      sums_[term.part][bucket][n] += factor * term.by_nibble[n];
    }
  }
  term.coefficient = coefficient;
}

void Logits::fit(std::span<const Counts> counts) {
  constexpr int kSweeps = 10;  // Tuned: time against fit.
  Fitter fitter(*this, counts);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t part = 0; part < 3; ++part) fitter.improve(part);
  }
}

void Logits::write(wm::Builder& out) const {
  for (const Term& term : terms_) {
    out.varint(term.coefficient < 0 ? -2 * term.coefficient - 1 : 2 * term.coefficient);
  }
}

void Logits::read(wm::Cursor& in) {
  for (Term& term : terms_) {
    const auto zigzag = static_cast<int>(in.varint(2 * kMostCoefficient, "a coefficient"));
    change(term, zigzag % 2 != 0 ? ~(zigzag / 2) : zigzag / 2);
  }
}

void Logits::make_table(std::size_t index) {
  const auto parts = parts_of(index);
  const auto odds = odds_of(each_nibble([&](int n) {
    return sums_[0][parts[0]][n] + sums_[1][parts[1]][n] + sums_[2][parts[2]][n];
  }));
  // Every nibble has one slot, and they share the others.
  constexpr std::uint64_t kShared = (1 << kSlotBits) - 16;
  const std::uint64_t scale = (kShared << 32) / std::accumulate(odds.begin(), odds.end(), 0U) + 1;
  std::uint64_t sum = 0;
  for (std::size_t nibble = 0; nibble < 16; ++nibble) {
    sum += odds[nibble];
    tables_[index].of[nibble] = static_cast<std::int16_t>((sum * scale >> 32) + nibble + 1);
  }
}

}  // namespace packed
