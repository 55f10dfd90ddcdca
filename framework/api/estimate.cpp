#include <weightmill/estimate.hpp>

#include <numeric>

#include "api/conversion.hpp"
#include "archive/volumes.hpp"
#include "model/tensors/tensor_set.hpp"
#include "pack/sizing.hpp"
#include "pack/statistics.hpp"
#include "program/recipe_text.hpp"

namespace weightmill {
namespace {

class Forecast {
 public:
  Forecast(Conversion& conversion, u64 sample_bytes, Run& run)
      : recipe_(conversion.recipe),
        input_(conversion.input),
        bases_(conversion.bases.view()),
        sample_bytes_(sample_bytes),
        run_(run) {
    bases_.model = base_if_borrowed(recipe_, bases_.model);
  }

  /// Volumes repeat their framing and share no duplicates or relations, so their size is only
  /// bounded.
  SizeEstimate make(bool in_volumes) {
    if (in_volumes) {
      recipe_.dedup = false;
      recipe_.depth = 0;
    }
    const wm_writer& writer = recipe_.writer_table();
    if (writer.needs == WM_NEEDS_RECORDS) {
      size_records();
    } else if (writer.needs == WM_NEEDS_TENSORS) {
      size_tensors();
    } else {
      size_files();
    }
    if (writer.needs == WM_NEEDS_WHOLE_FILES && writer.writes_folder != 0) {
      basis_ = Basis::kExact;
    } else if (!is_sampled()) {
      size_ = {real(written_size({recipe_, input_, bases_}, run_))};
      basis_ = Basis::kExact;
    }
    if (in_volumes) basis_ = Basis::kBound;
    return result();
  }

 private:
  using Basis = SizeEstimate::Basis;

  [[nodiscard]] bool is_sampled() const { return sample_bytes_ < input_.catalog.total_bytes(); }

  void add(const std::string& type, const std::string& steps, u64 segments, u64 bytes) {
    SegmentKind& kind = kinds_.try_emplace({type, steps}, SegmentKind{type, steps}).first->second;
    kind.segments += segments;
    kind.bytes += bytes;
  }

  void list_spans(const Plan& plan) {
    std::map<const Rule*, std::string> steps{{nullptr, describe(Program())}};
    for (const Rule& rule : recipe_.rules) steps[&rule] = describe(rule.steps);
    const bool lends_repeats = plan.lends_repeats();
    for (const Span& span : plan.spans) {
      std::string text = steps[span.rule];
      const Rule* related = span.relation != nullptr ? span.relation->rule : nullptr;
      const bool may_borrow = related == nullptr && (bases_.model || span.relation);
      if (related != nullptr)
        text += ", or if smaller " + describe(related->steps.front().settings);
      for (const Rule& rule : recipe_.rules) {
        if (rule.trial && rule.forecast == 0 && (may_borrow || !borrows_base(rule.steps)) &&
            (lends_repeats || !borrows(rule.steps, kEarlierStream)) &&
            matches(rule.match, span.segments.front(), input_.catalog)) {
          text += ", or if smaller " + steps[&rule];
        }
      }
      add(span.type.name, span.is_copy ? "left out as duplicates" : text, span.segments.size(),
          span.size());
    }
  }

  void size_records() {
    const Plan plan = make_plan(recipe_, input_, bases_, run_);
    list_spans(plan);
    if (!is_sampled()) return;
    const Sample sample = Sampler(input_, sample_bytes_, /*seed=*/1).draw(plan, run_);
    SampleEncoder::Picks all(sample.picks.size());
    std::iota(all.begin(), all.end(), 0);
    run_.begin("sampling", encoded_bytes_ = sample.bytes());
    const std::vector<u64> sizes =
        SampleEncoder(recipe_, plan, sample, input_, run_).record_sizes(all, run_.host.check);

    // What a wrap makes of the whole, a sample cannot tell.
    Recipe unwrapped = recipe_;
    unwrapped.wrap.reset();
    size_ =
        with_framing(estimate_records(sample, sizes), framing_size(unwrapped, plan, input_, run_));
    basis_ = recipe_.wrap ? Basis::kBound : Basis::kSample;
  }

  void size_tensors() {
    Names views;
    for (const Settings& view : recipe_.views) views.push_back(describe(view));
    const std::string steps = views.empty() ? "as they are" : "from " + join(views, " -> ");
    const TensorSet tensors(input_, recipe_.views, run_.host);
    if (tensors.size() == 0) fail(WM_USAGE, "there is no tensor to export");
    for (const TensorEntry* tensor : tensors.entries()) {
      add(tensor->type.name, steps, 1, tensor->size());
      size_.bytes += real(tensor->size());
    }
  }

  void size_files() {
    for (const Segment& segment : segments_of(input_.catalog)) {
      add(segment.type().name, "left to the writer", 1, segment.size);
    }
    size_.bytes = real(input_.catalog.total_bytes());
  }

  [[nodiscard]] SizeEstimate result() const {
    SizeEstimate estimate{.recipe = recipe_.name,
                          .input_bytes = input_.catalog.total_bytes(),
                          .expected_bytes = size_.rounded(),
                          .expected_bytes_low = basis_ == Basis::kBound ? 0 : size_.rounded(-1),
                          .expected_bytes_high = size_.rounded(1),
                          .basis = basis_,
                          .sample_bytes = basis_ == Basis::kSample ? encoded_bytes_ : 0,
                          .writer = describe(*recipe_.writer) +
                                    (recipe_.wrap ? ", inside " + describe(*recipe_.wrap) : "")};
    for (const auto& entry : kinds_) estimate.kinds.push_back(entry.second);
    return estimate;
  }

  Recipe& recipe_;
  Input& input_;
  Bases bases_;
  u64 sample_bytes_;
  Run& run_;
  std::map<std::pair<std::string, std::string>, SegmentKind> kinds_;  // By type and steps.
  Estimate size_;
  Basis basis_ = Basis::kBound;
  u64 encoded_bytes_ = 0;
};

}  // namespace

SizeEstimate estimate_size(const ConvertRequest& request, const Options& options,
                           std::uint64_t sample_bytes) {
  constexpr u64 kUsualSample = 256 * kMiB;
  Host host(options);
  Run run(host, options);
  return run.perform([&] {
    Conversion conversion = prepare(request, options.base, run);
    Input& input = conversion.input;
    const wm_writer& writer = conversion.recipe.writer_table();
    const Place output = host.storages[request.output.empty() ? "." : request.output];
    if (output.is(Presence::kFile) && writer.writes_folder == 0 && request.volume_size == 0) {
      output.check_replaceable({request.force, false, input.protected_files()});
    }
    if (request.part && writer.needs == WM_NEEDS_RECORDS) {
      const std::vector<u64> shares = balance_files(input.catalog, request.part->count);
      input = input.subset(files_of_share(shares, request.part->index - 1));
    }
    SizeEstimate estimate =
        Forecast(conversion, sample_bytes != 0 ? sample_bytes : kUsualSample, run)
            .make(request.volume_size != 0);
    estimate.free_bytes = output.room();
    run.report();
    return estimate;
  });
}

}  // namespace weightmill
