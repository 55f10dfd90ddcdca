// The cases for a transform or codec, all drawn from its own declaration.
#include <algorithm>

#include "conformance/checks.hpp"
#include "conformance/step_driver.hpp"

namespace weightmill::conformance {
namespace {

/// The declared types or some common geometries, and plain bytes, which any step may meet.
std::vector<Type> types_for(const wm_step& step) {
  std::vector<Type> types(step.types, step.types + step.type_count);
  if (types.empty()) types = {{"pair", 2, 1}, {"word", 4, 1}, {"block", 34, 32}};
  if (std::ranges::none_of(types, [](const Type& type) { return wm::is(type, WM_TYPE_BYTES); })) {
    types.push_back(wm::kBytes);
  }
  return types;
}

/// Contexts take turns: nearly the input, unrelated to it, the same, and of another size.
Data context_for(const Data& input, u64 turn) {
  if (turn % 4 == 1) return make_data(Pattern::kSkewed, input.size(), 1, turn);
  if (turn % 4 == 3) return make_data(Pattern::kSkewed, input.size() / 2, 1, turn);
  Data near = input;
  const u64 stride = turn % 8 == 0 ? 4 : 148;
  for (u64 at = 0; turn % 4 == 0 && at < near.size(); at += stride)
    near[at] ^= static_cast<std::uint8_t>(1 + at % 3);
  return near;
}

class StepChecker {
 public:
  StepChecker(const Plugin& plugin, Journal& journal)
      : plugin_(plugin),
        step_(*plugin.step),
        types_(types_for(step_)),
        journal_(journal),
        used_(plugin, rig_) {}

  void run(const std::vector<Variant>& variants) {
    try_short_lengths(variants.front(), 1);
    try_long_lengths(variants.front());
    for (const Variant& variant : std::span(variants).subspan(1)) try_variant(variant);
    if (kept_.empty()) {
      journal_.begin("all cases");
      fail(WM_FAULT,
           "it declined every case, which shows nothing; declare the types that it takes, or give "
           "it parameters with --set");
    }
    for (const Type& type : std::span(step_.types, step_.type_count)) {
      if (!accepted_types_.contains(type.name)) {
        journal_.note(cat("it declined every case of the type ", type.name));
      }
    }
    try_threads();
    for (const auto& [given, encoded] : kept_) try_damage(given, encoded);
  }

 private:
  struct Shape {
    Pattern pattern;
    u64 size;
    u64 row_blocks;
  };

  void try_short_lengths(const Variant& variant, u64 stride) {
    for (u64 size = 0; size <= kEveryLength; size += stride) {
      for (u64 turn = 0; turn < std::max<u64>(types_.size(), 3); ++turn) {
        try_case(variant, types_[turn % types_.size()],
                 {pattern_in_turn(size + turn), size, size / 3 % 2 * 5}, size == kEveryLength);
      }
    }
  }

  /// `size`, rounded up to whole rows.
  static Shape in_rows(Pattern pattern, u64 size, const Type& type) {
    const u64 row_blocks = std::max<u64>(256 / type.block_items, 3);
    const u64 row = row_blocks * type.block_bytes;
    return {pattern, (size + row - 1) / row * row, row_blocks};
  }

  void try_long_lengths(const Variant& variant) {
    for (const Type& type : types_) {
      const u64 block = type.block_bytes;
      try_case(variant, type, {Pattern::kConstant, 64 * block, 8}, false);
      try_case(variant, type, {Pattern::kRandom, 67 * block, 0}, false);
      try_case(variant, type, {Pattern::kSkewed, 4 * kKiB + 1, 16}, false);
      try_case(variant, type, {Pattern::kNumbers, (20 * kKiB / block + 1) * block, 0}, false);
      try_case(variant, type, in_rows(Pattern::kCodes, 20 * kKiB, type), true);
    }
    try_case(variant, types_.front(), in_rows(Pattern::kNumbers, 260 * kKiB, types_.front()),
             false);
    for (const Type& type : types_) {
      try_case(variant, type, in_rows(Pattern::kFewValues, 8 * kKiB, type), false);
    }
  }

  void try_variant(const Variant& variant) {
    const u64 before = journal_.accepted();
    try {
      try_short_lengths(variant, 37);
      const u64 count = std::max<u64>(step_.type_count, 1);
      for (const Type& type : std::span(types_).first(count)) {
        try_case(variant, type, in_rows(Pattern::kSkewed, 20 * kKiB, type), &type == types_.data());
      }
    } catch (const Error& error) {
      if (error.status() != WM_USAGE) throw;
      return journal_.note(cat("it refuses to run", variant.label, ": ", error.what()));
    }
    if (journal_.accepted() == before) journal_.note("it declined every case" + variant.label);
  }

  StepCase make_case(const Variant& variant, const Type& type, const Shape& shape) {
    const u64 row = shape.row_blocks * type.block_bytes;
    // Counts and kinds of context follow a scrambled turn, so as not to keep step with the types.
    const u64 turn = ++turn_ * 0x9E3779B97F4A7C15 >> 40;
    StepCase given{cat(describe_data(shape.pattern, shape.size), " of type ", type.name,
                       row != 0 ? cat(" in rows of ", row) : "", variant.label),
                   variant.settings,
                   type,
                   row,
                   turn / 64 % 2 * 1000 * std::max<u64>(row, type.block_bytes),
                   {},
                   {}};
    for (u64 index = 0; index < step_.input_count; ++index) {
      const u64 size = index != 0 && turn % 4 == 3 ? shape.size / 2 : shape.size;
      given.inputs.push_back(make_data(shape.pattern, size, type.block_bytes, turn + index));
    }
    const u64 optional = std::min(step_.max_contexts - step_.min_contexts, 3U);
    for (u64 index = 0; index < step_.min_contexts + turn / 8 % (optional + 1); ++index) {
      given.contexts.push_back(context_for(given.inputs.front(), turn + index));
      given.name += cat(", a context of ", counted(given.contexts.back().size(), "byte"));
    }
    return given;
  }

  /// A case that is kept serves again for threads and damage. The first accepted one always is.
  void try_case(const Variant& variant, const Type& type, const Shape& shape, bool keep) {
    StepCase given = make_case(variant, type, shape);
    journal_.begin(given.name);
    std::optional<Encoded> encoded = used_.encode(given, kFlush);
    if (encoded != StepDriver(plugin_, rig_).encode(given, kOdd)) explain_difference(given);
    if (!encoded) return;
    journal_.count_accepted();
    accepted_types_.insert(type.name);
    if (!plugin_.is_codec) check_names(given, *encoded);

    StepDriver fresh(plugin_, rig_);
    check_restores(fresh, given, *encoded, kOdd);
    check_restores(used_, given, *encoded, kFlush);
    if (keep || kept_.empty()) kept_.emplace_back(std::move(given), std::move(*encoded));
  }

  [[noreturn]] void explain_difference(const StepCase& given) {
    const auto fresh = [&](Conditions conditions) {
      return StepDriver(plugin_, rig_).encode(given, conditions);
    };
    const std::optional<Encoded> first = fresh(kFlush);
    fail(WM_FAULT, "its output ",
         first != fresh(kFlush)                ? "differs between two equal calls"
         : first != fresh({kOdd.dirt, false})  ? "depends on what dirty memory held"
         : first != fresh({kFlush.dirt, true}) ? "depends on the alignment of its input"
                                               : "depends on what its state did before");
  }

  /// A recipe is checked against the promised names before any data is read.
  void check_names(const StepCase& given, const Encoded& encoded) {
    const Names promised = used_.promised_names(given);
    for (const std::string& name : encoded.names) {
      if (std::ranges::count(promised, name) != 0) continue;
      fail(WM_FAULT, "it emitted ",
           name.empty() ? "an unnamed stream" : "the stream " + quote(name), ", which ",
           step_.plan != nullptr ? "its plan does not" : "its outputs do not list");
    }
  }

  void check_restores(StepDriver& driver, const StepCase& given, const Encoded& encoded,
                      Conditions conditions) const {
    const std::vector<Data> restored =
        at([] { return "it cannot decode its own output"; },
           [&] { return driver.decode(given, encoded, conditions, step_.wire_version); });
    for (std::size_t index = 0; index < restored.size(); ++index) {
      const Data& input = given.inputs[index];
      if (input == restored[index]) continue;
      const auto [wanted, found] = std::ranges::mismatch(input, restored[index]);
      fail(WM_FAULT, "decode ", *found == conditions.dirt ? "left unwritten" : "got wrong",
           " byte ", wanted - input.begin(), " of input ", index, ": ", unsigned{*found},
           " instead of ", unsigned{*wanted});
    }
  }

  void try_threads() {
    journal_.begin("several threads at once, each with a state of its own");
    run_on_threads([&](unsigned thread) {
      Rig rig;
      StepDriver driver(plugin_, rig);
      for (u64 turn = 0; turn < 8; ++turn) {
        const auto& [given, encoded] = kept_[(8 * turn / 3 + thread) % kept_.size()];
        const Conditions conditions{kFlush.dirt, false, true};
        if (driver.encode(given, conditions) != encoded) {
          fail(WM_FAULT, "its output differs from that of one thread, for ", given.name);
        }
        check_restores(driver, given, encoded, conditions);
      }
    });
  }

  void try_damage(const StepCase& given, const Encoded& encoded) {
    const auto attempt = [&](const std::string& how, const StepCase& asked, const Encoded& stored,
                             std::uint32_t wire_version = 0) {
      journal_.begin(cat(given.name, ", ", how));
      survives_damage([&] {
        used_.decode(asked, stored, kFlush, wire_version != 0 ? wire_version : step_.wire_version);
      });
    };
    Encoded stored = encoded;
    const auto damage = [&](const std::string& what, Data& part, u64 places) {
      const Data whole = part;
      for_each_damage(whole, places, [&](const std::string& how, const Data& bytes) {
        part = bytes;
        attempt(cat(what, ' ', how), given, stored);
      });
      part = whole;
    };
    damage("the header", stored.header, 4);
    for (std::size_t index = 0; index < stored.streams.size(); ++index) {
      damage(cat("stream ", index), stored.streams[index], 1 + 4 / stored.streams.size());
    }
    stored.streams.emplace_back();
    attempt("with a stream added", given, stored);
    for (stored.streams = encoded.streams; !stored.streams.empty();) {
      stored.streams.pop_back();
      attempt("with only " + counted(stored.streams.size(), "stream"), given, stored);
    }
    for (std::uint32_t version = 1; version < std::min(step_.wire_version, 16U); ++version) {
      attempt(cat("taken for wire version ", version), given, encoded, version);
    }

    StepCase asked = given;
    for (std::vector<Data>* group : {&asked.inputs, &asked.contexts}) {
      for (Data& data : *group) {
        const Data whole = data;
        for (const u64 size : {u64{0}, whole.size() / 2, whole.size() + 1, 2 * whole.size()}) {
          data.resize(size);
          attempt(cat(group == &asked.inputs ? "restored to " : "with a context of ",
                      counted(size, "byte")),
                  asked, encoded);
        }
        data = whole;
      }
    }
    journal_.begin(given.name + ", on a state that has met damage");
    check_restores(used_, given, encoded, kFlush);
  }

  const Plugin& plugin_;
  const wm_step& step_;
  std::vector<Type> types_;
  Journal& journal_;
  Rig rig_;
  StepDriver used_;
  u64 turn_ = 0;
  std::set<std::string_view> accepted_types_;
  std::vector<std::pair<StepCase, Encoded>> kept_;
};

}  // namespace

void check_step(const Settings& settings, Journal& journal) {
  journal.begin("creating a state");
  StepChecker checker(settings.plugin(), journal);
  checker.run(variants_of(settings));
  journal.begin("destroying a state");
}

}  // namespace weightmill::conformance
