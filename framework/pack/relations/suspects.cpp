#include "pack/relations/suspects.hpp"

#include <algorithm>
#include <bit>

#include "model/read_hints.hpp"
#include "pack/relations/relation_call.hpp"
#include "pack/relations/sketch.hpp"
#include "program/coder_stage.hpp"

namespace weightmill {
namespace {

constexpr std::size_t kFinestMatches = 4;
constexpr std::size_t kNearestMatches = 2;
constexpr std::size_t kEarlierNamesakes = 2;
constexpr std::size_t kNamesakesInBase = 4;
// Of the tensors that share a key, each is compared with this many at the top and just above it.
constexpr std::size_t kCompared = 8;

struct Subject {
  u64 tensor;
  const Rule* measurer = nullptr;
  wm_measure measure = {};
  std::optional<Sketch> sketch = {};
  std::vector<std::uint32_t> matches = {};  // Subjects above it, in rising order.
};

/// Subjects are ranked, and each suspects only those above it: the base, then finer tensors, then
/// those in earlier files.
class Lineup {
 public:
  Lineup(const Recipe& recipe, const TensorPool& pool, Sources sources, Run& run)
      : recipe_(recipe), pool_(pool), sources_(sources), run_(run) {}

  std::vector<Inquiry> inquire(const std::vector<u64>& targets) {
    for (const u64 tensor : targets) subjects_.push_back({tensor});
    for_each_subject(0, [&](Subject& subject, Workspace& space) { measure(subject, space); });
    add_base();
    sketch_those_with_company();
    rank();
    for (unsigned band = 0; band < Sketch::kBands; ++band) match_in(band);
    std::vector<Inquiry> inquiries;
    std::map<std::string_view, std::vector<std::uint32_t>> by_name;
    for (std::uint32_t place = first_own_; place < subjects_.size(); ++place) {
      std::vector<std::uint32_t>& namesakes = by_name[name_of(subjects_[place])];
      Inquiry inquiry = inquiry_of(subjects_[place], namesakes);
      if (!inquiry.suspects.empty()) inquiries.push_back(std::move(inquiry));
      if (sources_ == Sources::kAll) namesakes.push_back(place);
    }
    std::ranges::sort(inquiries, {}, &Inquiry::target);
    return inquiries;
  }

 private:
  [[nodiscard]] std::string_view name_of(const Subject& subject) const {
    return pool_[subject.tensor].entry->name;
  }

  /// Tasks take many subjects each, since one is little work.
  void for_each_subject(u64 first, const std::function<void(Subject&, Workspace&)>& body) {
    constexpr u64 kBatch = 16;
    const u64 batches = recipe_.relations.empty() ? 0 : (subjects_.size() - first) / kBatch + 1;
    for_each_index(run_, batches, pool_.read_memory(), [&](u64 batch, Workspace& workspace) {
      const u64 start = first + batch * kBatch;
      for (u64 index = start; index < std::min(start + kBatch, subjects_.size()); ++index) {
        Subject& subject = subjects_[index];
        at([&] { return cat(quote(pool_.path_of(subject.tensor)), ": ", quote(name_of(subject))); },
           [&] { body(subject, workspace); });
      }
    });
  }

  void measure(Subject& subject, Workspace& workspace) const {
    for (const Rule& rule : recipe_.relations) {
      const auto found =
          RelationCall(rule, pool_, workspace, run_.host.notes).measure(subject.tensor);
      if (!found) continue;
      subject.measurer = &rule;
      subject.measure = *found;
      return;
    }
  }

  [[nodiscard]] std::vector<u64> namesakes_in_base(u64 tensor) const {
    std::vector<u64> found;
    if (const std::optional<u64> counterpart = pool_.counterpart(tensor)) {
      found.push_back(*counterpart);
    }
    for (const u64 other : pool_.namesakes_in_base(pool_[tensor].entry->name)) {
      if (found.size() == kNamesakesInBase) break;
      if (std::ranges::count(found, other) == 0) found.push_back(other);
    }
    return found;
  }

  /// Sketching an archive decodes chunks, so the base is searched only where names do not help.
  void add_base() {
    std::set<u64> value_counts;
    for (const Subject& subject : subjects_) {
      if (pool_.base != nullptr && subject.measurer != nullptr &&
          namesakes_in_base(subject.tensor).empty()) {
        value_counts.insert(subject.measure.values);
      }
    }
    if (value_counts.empty()) return;
    const u64 first = subjects_.size();
    for (u64 tensor = pool_.own_count(); tensor < pool_.size(); ++tensor) {
      subjects_.push_back({tensor});
    }
    for_each_subject(first, [&](Subject& subject, Workspace& space) { measure(subject, space); });
    std::erase_if(subjects_, [&](const Subject& subject) {
      return subject.tensor >= pool_.own_count() && !value_counts.contains(subject.measure.values);
    });
  }

  /// How many values at each end of a tensor make its sketch, or 0. `counts` is by size.
  static u64 sketch_length(const Subject& subject, const std::map<u64, u64>& counts) {
    const u64 values = subject.measure.values;
    const u64 count = std::min({Sketch::kMostValues, subject.measure.row_values, values / 2});
    return count < Sketch::kLeastValues || counts.at(values) < 2 ? 0 : count;
  }

  void expect_sketches(const std::map<u64, u64>& counts) const {
    ReadHints hints(pool_.input);
    for (const Subject& subject : subjects_) {
      const Segment* segment = pool_[subject.tensor].segment;
      const u64 count = sketch_length(subject, counts);
      if (segment == nullptr || count == 0) continue;
      const u64 size = segment->size / (subject.measure.values / count);
      hints.add(segment->file, segment->offset, size);
      hints.add(segment->file, segment->offset + segment->size - size, size);
    }
    hints.give();
  }

  void sketch_those_with_company() {
    std::map<u64, u64> counts;
    for (const Subject& subject : subjects_) ++counts[subject.measure.values];
    expect_sketches(counts);
    for_each_subject(0, [&](Subject& subject, Workspace& workspace) {
      const u64 values = subject.measure.values;
      const u64 count = sketch_length(subject, counts);
      if (count == 0) return;
      std::vector<float> first(count);
      std::vector<float> last(count);
      RelationCall call(*subject.measurer, pool_, workspace, run_.host.notes);
      if (call.sample(subject.tensor, 0, first) &&
          call.sample(subject.tensor, values - count, last)) {
        subject.sketch.emplace(first, last, values);
      }
    });
  }

  void rank() {
    const std::deque<FileEntry>& files = pool_.input.catalog.files;
    std::map<std::string_view, u64, decltype(&is_naturally_before)> by_path(is_naturally_before);
    for (const FileEntry& file : files) by_path.emplace(file.path, 0);
    u64 next = 0;
    for (auto& entry : by_path) entry.second = next++;
    std::vector<u64> places;
    places.reserve(files.size());
    for (const FileEntry& file : files) places.push_back(by_path.at(file.path));
    const auto rank_of = [&](const Subject& subject) {
      const bool is_own = subject.tensor < pool_.own_count();
      return std::tuple(is_own, ~subject.measure.fineness,
                        is_own ? places[pool_[subject.tensor].entry->file] : 0, subject.tensor);
    };
    std::ranges::sort(subjects_, {}, rank_of);
    first_own_ = static_cast<std::uint32_t>(std::ranges::count_if(
        subjects_, [&](const Subject& subject) { return subject.tensor >= pool_.own_count(); }));
  }

  /// Keys widen with the number of subjects, so that few share one by chance.
  void match_in(unsigned band) {
    const auto width = std::clamp(static_cast<unsigned>(std::bit_width(subjects_.size())), 8U, 16U);
    std::vector<std::pair<u64, std::uint32_t>> keyed;
    for (std::uint32_t place = 0; place < subjects_.size(); ++place) {
      const std::optional<Sketch>& sketch = subjects_[place].sketch;
      if (sketch) keyed.emplace_back(sketch->key(band, width), place);
    }
    std::ranges::sort(keyed);
    for (std::size_t top = 0, ours = 0; ours < keyed.size(); ++ours) {
      if (keyed[ours].first != keyed[top].first) top = ours;
      for (std::size_t theirs = top; keyed[ours].second >= first_own_ && theirs < ours; ++theirs) {
        if (theirs == top + kCompared) theirs = std::max(theirs, ours - kCompared);
        compare(subjects_[keyed[ours].second], keyed[theirs].second);
      }
    }
    run_.poll();
  }

  void compare(Subject& subject, std::uint32_t other) {
    std::vector<std::uint32_t>& matches = subject.matches;
    const auto place = std::ranges::lower_bound(matches, other);
    if ((sources_ == Sources::kBaseOnly && other >= first_own_) ||
        (place != matches.end() && *place == other) ||
        !subject.sketch->matches(*subjects_[other].sketch)) {
      return;
    }
    matches.insert(place, other);
    if (matches.size() > 2 * kCompared) matches.erase(matches.begin() + kCompared);
  }

  [[nodiscard]] float distance(const Subject& a, const Subject& b) const {
    return a.sketch && b.sketch ? a.sketch->distance(*b.sketch) : 1;
  }

  [[nodiscard]] std::vector<std::uint32_t> likeliest_matches(const Subject& subject) const {
    std::vector<std::uint32_t> chosen = subject.matches;
    std::ranges::stable_sort(chosen, {},
                             [&](std::uint32_t one) { return ~subjects_[one].measure.fineness; });
    if (chosen.size() <= kFinestMatches + kNearestMatches) return chosen;
    std::ranges::stable_sort(chosen.begin() + kFinestMatches, chosen.end(), {},
                             [&](std::uint32_t one) { return distance(subject, subjects_[one]); });
    chosen.resize(kFinestMatches + kNearestMatches);
    return chosen;
  }

  [[nodiscard]] Inquiry inquiry_of(const Subject& subject,
                                   std::span<const std::uint32_t> namesakes) const {
    std::vector<std::uint32_t> places = likeliest_matches(subject);
    for (const std::uint32_t place :
         namesakes.last(std::min(namesakes.size(), kEarlierNamesakes))) {
      if (std::ranges::count(places, place) == 0) places.push_back(place);
    }
    // Among equals the nearest goes first, and so the latest of a series of checkpoints.
    std::ranges::sort(places, {}, [&](std::uint32_t place) {
      const Subject& other = subjects_[place];
      return std::tuple(~other.measure.fineness, distance(subject, other), place);
    });

    Inquiry inquiry{subject.tensor, {}};
    const std::vector<u64> named = namesakes_in_base(subject.tensor);
    for (const u64 tensor : named) inquiry.suspects.push_back({tensor, true});
    const Subject* last = nullptr;
    for (const std::uint32_t place : places) {
      const Subject& other = subjects_[place];
      if (std::ranges::count(named, other.tensor) != 0) continue;
      inquiry.suspects.push_back({other.tensor, name_of(other) == name_of(subject),
                                  last != nullptr && distance(*last, other) == 0});
      last = &other;
    }
    return inquiry;
  }

  const Recipe& recipe_;
  const TensorPool& pool_;
  Sources sources_;
  Run& run_;
  std::vector<Subject> subjects_;
  std::uint32_t first_own_ = 0;
};

}  // namespace

std::vector<Inquiry> find_suspects(const Recipe& recipe, const TensorPool& pool,
                                   const std::vector<u64>& targets, Sources sources, Run& run) {
  return Lineup(recipe, pool, sources, run).inquire(targets);
}

}  // namespace weightmill
