#include <weightmill/plugin.hpp>

#include "codecs/requantize/methods.hpp"
#include "codecs/requantize/relation.hpp"

namespace requantize {
namespace {

/// One type for each way of coding.
constexpr auto kDeclaredTypes = [] {
  constexpr std::array<std::string_view, 12> kNames{"bf16", "f32",    "f8_e4m3", "i8",
                                                    "q8_0", "q4_1",   "q3_k",    "q4_k",
                                                    "q6_k", "iq4_xs", "mxfp4",   "iq3_s"};
  std::array<wm::Type, kNames.size()> types{};
  std::ranges::transform(kNames, types.begin(),
                         [](std::string_view name) { return type_named(name).block; });
  return types;
}();

/// Without an offer, the types of the two streams tell all.
std::optional<Plan> plan_for(const wm::Encoder& step) {
  if (step.terms().empty()) {
    const Plan plan{{type_of(step.context().type)}, {type_of(step.input().type)}};
    return plan.source.type != nullptr && plan.target.type != nullptr ? std::optional(plan)
                                                                      : std::nullopt;
  }
  wm::Cursor terms(step.terms(), "the terms");
  Plan plan = Plan::read(terms);
  const wm::Type item = plan.item();
  const Scaling& scaling = plan.target.scaling;
  std::uint64_t first = step.position() / item.block_bytes * item.block_items;
  if (plan.subject != Subject::kValues)
    first = first / scaling.across() * scaling.height * scaling.columns;
  for (Scaling* each : {&plan.source.scaling, &plan.target.scaling}) {
    if (each->scales == Scales::kWhole) each->skipped = first;
  }
  return plan;
}

class Requantize {
 public:
  /// A symbol, a context and a word for each value, where the host lends at most 16 MiB.
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint64_t size) {
    return std::min(32 * size, 10 * size + (16 << 20)) + (1 << 20);
  }

  bool encode(wm::Encoder& step) {
    const std::optional<Plan> plan = plan_for(step);
    const std::size_t size = step.input().bytes.size();
    if (!plan || plan->loan_count() > step.context_count() || size == 0 ||
        size % plan->item().block_bytes != 0) {
      return false;
    }
    std::array<wm::Bytes, kMostLoans> loans;
    for (std::size_t i = 0; i < plan->loan_count(); ++i) loans[i] = step.context(i).bytes;
    Source source(plan->source, plan->order, loans);
    wm::Builder header;
    plan->write(header);
    const Encoding job{job_of(*plan, source, loans), step, header, step.text("effort") == "max"};
    if (plan->subject != Subject::kValues) {
      encode_scales(job);
    } else if (plan->target.type->kind == Kind::kFloats) {
      encode_cast(job);
    } else if (plan->target.type->kind == Kind::kCodes) {
      encode_codes(job);
    } else if (!encode_blocks(job)) {
      return false;
    }
    step.set_header(header.bytes());
    return true;
  }

  void decode(wm::Decoder& step) {
    wm::Cursor header = step.header();
    const Plan plan = Plan::read(header);
    if (plan.loan_count() > step.context_count()) {
      wm::damaged("expected ", plan.loan_count(), " loans, found ", step.context_count());
    }
    if (step.restored().empty() || step.restored().size() % plan.item().block_bytes != 0) {
      wm::damaged(step.restored().size(), " bytes are not blocks of ", plan.item().block_bytes);
    }
    std::array<wm::Bytes, kMostLoans> loans;
    for (std::size_t i = 0; i < plan.loan_count(); ++i) loans[i] = step.context(i);
    Source source(plan.source, plan.order, loans);
    const Decoding job{job_of(plan, source, loans), step, header};
    if (plan.subject != Subject::kValues) return decode_scales(job);
    if (plan.target.type->kind == Kind::kFloats) return decode_cast(job);
    if (plan.target.type->kind == Kind::kCodes) return decode_codes(job);
    decode_blocks(job);
  }

 private:
  Job job_of(const Plan& plan, Source& source, std::span<const wm::Bytes> loans) {
    return {plan, source, loans.subspan(1 + plan.source.scaling.loan_count()), channels_};
  }

  Channels channels_;
};

}  // namespace
}  // namespace requantize

WEIGHTMILL_PLUGINS(
    wm::Plugin("requantize", "Codes a quantised or cast tensor given the one that it was made from")
        .choice("effort", "fast", "fast,max", "max also repeats ggml's search for each scale")
        .codec<requantize::Requantize>({.types = requantize::kDeclaredTypes,
                                        .min_contexts = 1,
                                        .max_contexts = requantize::kMostLoans})
        .relation<requantize::Relation>())
