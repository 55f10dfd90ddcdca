#include "codecs/widened/survey.hpp"

#include "codecs/widened/group_fitter.hpp"
#include "codecs/widened/palette.hpp"
#include "codecs/widened/tables.hpp"
#include "support/entropy/table.hpp"

namespace widened {
namespace {

constexpr double kBitsOfMiss = 3;
constexpr double kMostBitsOfTerms = 52;
/// Tuned: how far two samples of the same codes differ, for each number.
constexpr double kBitsOfChance = 1.0 / 16;

/// Codes are priced by their range. That of a larger group is wider just by chance, so sizes of
/// groups are compared by the ranges of pieces of one size.
struct Bits {
  double whole = 0;
  double in_pieces = 0;
  bool has_failures = false;
};

double bits_for(std::size_t choices) {
  return static_cast<double>(entropy::log2_fixed(choices)) / entropy::kBit;
}

double bits_by_range(wm::Bytes codes) {
  const auto [least, most] = std::ranges::minmax(codes);
  return static_cast<double>(codes.size()) * bits_for(most - least + 1);
}

/// Its significant bits, and a few for its exponent.
double bits_of_term(float term) {
  constexpr Pattern kLeadingOne = 1 << 23;
  return term == 0 ? 0 : 26 - std::countr_zero(minifloat::bits_of(term) | kLeadingOne);
}

/// Any numbers are multiples of a scale that is no coarser than their own type.
bool is_too_fine(float scale, Number number, std::span<const Pattern> patterns) {
  double spacings = 0;
  for (const Pattern pattern : patterns) {
    spacings += std::abs(value_of(number, pattern ^ 1) - value_of(number, pattern));
  }
  return scale != 0 && std::abs(scale) * static_cast<double>(patterns.size()) < 1.5 * spacings;
}

/// The smallest groups come first, and are part of all others.
std::vector<Layout> layouts_for(const Matrix& matrix, const Setting& setting) {
  const std::size_t row = setting.row_length;
  const bool is_transposed = matrix.columns != 0;
  const std::size_t line = is_transposed ? matrix.rows() : matrix.count;
  const std::size_t position = is_transposed ? setting.position / row : setting.position;
  const bool has_rows = !is_transposed && row >= kLeastGroup && matrix.count % row == 0;
  std::vector<Layout> layouts;
  for (std::size_t group = kLeastGroup; group <= std::min<std::size_t>(line, 1024); group *= 2) {
    // Groups either start anew in each row, or run on through the whole tensor.
    if (has_rows && group < row) layouts.push_back({row, group});
    if (has_rows && row % std::max(group, kSuperblock) == 0) continue;
    Layout& running = layouts.emplace_back(Layout{line, group});
    running.phase = position % running.period();
  }
  if (has_rows) layouts.push_back({row, row});
  if (is_transposed) layouts.push_back({line, line});
  return layouts;
}

class Surveyor {
 public:
  Surveyor(std::span<const Pattern> patterns, std::vector<Layout> layouts, double most_bits)
      : patterns_(patterns), layouts_(std::move(layouts)), least_bits_(most_bits) {}

  void try_method(Scheme scheme, bool is_signed) {
    GroupFitter fitter(scheme, is_signed);
    std::size_t largest_fitted = kLeastGroup / 2;
    std::optional<Layout> chosen;
    double least = HUGE_VAL;
    double least_in_pieces = HUGE_VAL;
    for (const Layout& layout : layouts_) {
      const bool is_whole_line = layout.group == layout.line;
      // What fits large groups fits their halves too.
      if (is_whole_line ? largest_fitted < kLeastGroup : layout.group > 2 * largest_fitted)
        continue;
      scheme.layout = layout;
      const auto bits =
          sample(scheme, [&](auto patterns) { return bits_of_fit(scheme, fitter, patterns); });
      if (!bits) continue;
      largest_fitted = std::max(largest_fitted, layout.group);
      least = std::min(least, bits->whole);
      least_in_pieces = std::min(least_in_pieces, bits->in_pieces);
      const bool is_larger = chosen && layout.group > chosen->group;
      // Stray numbers spoil more of larger groups than a sample shows, so those get no favour.
      if (bits->has_failures ? bits->whole == least
                             : bits->in_pieces <= least_in_pieces + (is_larger ? kBitsOfChance : 0))
        chosen = layout;
      // Larger groups save no more than what the terms of these cost.
      if (least - kMostBitsOfTerms / static_cast<double>(layout.group) >= least_bits_) return;
    }
    if (!chosen) return;
    scheme.layout = *chosen;
    consider({scheme, is_signed, least});
  }

  void try_palettes(Scheme scheme) {
    Palette palette(scheme.number);
    const auto bits_of_palette = [&](std::span<const Pattern> patterns) -> std::optional<Bits> {
      if (!palette.gather(patterns)) return std::nullopt;
      const std::size_t entries = palette.entries().size();
      return Bits{static_cast<double>(patterns.size()) * bits_for(entries) +
                  static_cast<double>(entries * (8 * width_of(scheme.number) - 2))};
    };
    for (const Layout& layout : layouts_) {
      scheme.layout = layout;
      if (const auto bits = sample(scheme, bits_of_palette)) consider({scheme, false, bits->whole});
    }
    scheme.layout = {patterns_.size(), patterns_.size()};
    if (const auto bits = bits_of_palette(patterns_)) {
      consider({scheme, false, bits->whole / static_cast<double>(patterns_.size())});
    }
  }

  [[nodiscard]] const std::optional<Finding>& best() const { return best_; }

 private:
  std::optional<Bits> bits_of_fit(const Scheme& scheme, GroupFitter& fitter,
                                  std::span<const Pattern> patterns) {
    codes_.resize(patterns.size());
    const std::optional<Fit> fit = fitter.fit(patterns, codes_);
    if (!fit || (scheme.method != Method::kLevels &&
                 is_too_fine(fit->terms.scale, scheme.number, patterns)))
      return std::nullopt;
    const std::uint8_t depth = scheme.method == Method::kIntegers ? fit->terms.depth : 0;
    for (std::uint8_t& code : codes_) code += depth;
    const double rest = kBitsOfMiss * static_cast<double>(fit->misses) +
                        bits_of_term(fit->terms.scale) + bits_of_term(fit->terms.offset) +
                        (fit->terms.scale < 0 ? 1 : 0);
    Bits bits{rest + bits_by_range(codes_), rest};
    for (std::size_t first = 0; first < codes_.size(); first += kLeastGroup) {
      bits.in_pieces += bits_by_range(
          wm::Bytes(codes_).subspan(first, std::min(kLeastGroup, codes_.size() - first)));
    }
    return bits;
  }

  /// The bits that a number takes in groups from all over the chunk, unless too many do not fit.
  template <class BitsOf>
  std::optional<Bits> sample(const Scheme& scheme, BitsOf bits_of) {
    Bits bits;
    std::size_t count = 0;
    std::size_t failures = 0;
    const std::size_t groups = std::clamp<std::size_t>(1024 / scheme.layout.group, 6, 12);
    for (std::size_t index = 1; index <= groups; ++index) {
      // Multiples of the golden ratio spread evenly, and fall in step with no row.
      const std::size_t place = patterns_.size() * static_cast<std::uint16_t>(index * 40503) >> 16;
      const Group group = scheme.layout.group_at(place);
      const std::optional<Bits> found = bits_of(patterns_.subspan(group.first, group.size));
      if (!found && ++failures > groups / 5) return std::nullopt;
      const auto plain = static_cast<double>(8 * width_of(scheme.number) * group.size);
      bits.whole += found ? found->whole : plain;
      bits.in_pieces += found ? found->in_pieces : plain;
      count += group.size;
    }
    return Bits{bits.whole / static_cast<double>(count),
                bits.in_pieces / static_cast<double>(count), failures != 0};
  }

  void consider(const Finding& finding) {
    if (finding.bits >= least_bits_) return;
    least_bits_ = finding.bits;
    best_ = finding;
  }

  std::span<const Pattern> patterns_;
  std::vector<Layout> layouts_;
  double least_bits_;
  std::optional<Finding> best_;
  std::vector<std::uint8_t> codes_;
};

}  // namespace

std::optional<Finding> survey(const Matrix& matrix, Number number,
                              std::span<const Pattern> patterns, const Setting& setting) {
  // A model of plain floats saves about five bits of each.
  Surveyor surveyor(patterns, layouts_for(matrix, setting),
                    static_cast<double>(8 * width_of(number) - 5));
  const auto scheme_of = [&](Method method) { return Scheme{matrix, number, method, {}}; };
  surveyor.try_method(scheme_of(Method::kIntegers), false);
  surveyor.try_method(scheme_of(Method::kIntegers), true);
  for (auto& [levels, is_signed] : known_levels(number)) {
    surveyor.try_method({matrix, number, Method::kLevels, {}, std::move(levels)}, is_signed);
  }
  surveyor.try_method(scheme_of(Method::kAffine), false);
  if (number != Number::kF32) surveyor.try_method(scheme_of(Method::kRoundedAffine), false);
  surveyor.try_palettes(scheme_of(Method::kPalette));
  return surveyor.best();
}

}  // namespace widened
