#include "codecs/widened/fit.hpp"

#include "codecs/widened/palette.hpp"
#include "codecs/widened/superblocks.hpp"

namespace widened {
namespace {

/// The numbers of a group that does not fit are left to the fixes.
class Failures {
 public:
  explicit Failures(const Model& model) : left_(model.groups.size() / 3) {}

  /// False once there are too many.
  bool add(wm::Buffer codes) {
    std::ranges::fill(codes, 0);
    return left_-- != 0;
  }

 private:
  std::size_t left_;
};

bool fit_palettes(std::span<const Pattern> all, Model& model) {
  Failures failures(model);
  Palette palette(model.scheme.number);
  for (const Group& group : model.groups) {
    const std::span patterns = all.subspan(group.first, group.size);
    const wm::Buffer codes = model.codes.subspan(group.first, group.size);
    if (palette.gather(patterns)) {
      palette.sort();
      palette.assign(patterns, codes);
    } else if (failures.add(codes)) {
      palette.gather(std::array{Pattern{0}});
    } else {
      return false;
    }
    model.extents.push_back(static_cast<std::uint8_t>(palette.entries().size() - 1));
    model.palettes.insert(model.palettes.end(), palette.entries().begin(), palette.entries().end());
  }
  return true;
}

bool fit_terms(std::span<const Pattern> all, bool is_signed, Model& model) {
  const Scheme& scheme = model.scheme;
  Failures failures(model);
  GroupFitter fitter(scheme, is_signed);
  Factoriser scales(Factoriser::Term::kScale, scheme, fitter);
  Factoriser offsets(Factoriser::Term::kOffset, scheme, fitter);
  std::vector<FittedGroup> superblock;
  for (auto group = model.groups.begin(); group != model.groups.end();) {
    const std::span patterns = all.subspan(group->first, group->size);
    const wm::Buffer codes = model.codes.subspan(group->first, group->size);
    std::optional<Fit> fit = fitter.fit(patterns, codes);
    if (!fit) {
      if (!failures.add(codes)) return false;
      fit = Fit{.misses = fitter.count_misses({}, patterns, codes)};
    }
    superblock.push_back({patterns, codes, *fit});
    if (scheme.method == Method::kIntegers) model.extents.push_back(fit->terms.depth);
    if (++group != model.groups.end() && !group->opens_superblock) continue;
    scales.add(superblock);
    if (has_offsets(scheme.method)) offsets.add(superblock);
    superblock.clear();
  }
  model.scales = scales.finish();
  model.offsets = offsets.finish();
  return true;
}

}  // namespace

std::optional<Model> fit_model(const Finding& finding, std::span<const Pattern> patterns,
                               wm::Buffer codes) {
  Model model{finding.scheme, finding.scheme.layout.groups(patterns.size()), codes};
  const bool fits = model.scheme.method == Method::kPalette
                        ? fit_palettes(patterns, model)
                        : fit_terms(patterns, finding.is_signed, model);
  return fits ? std::optional(std::move(model)) : std::nullopt;
}

}  // namespace widened
