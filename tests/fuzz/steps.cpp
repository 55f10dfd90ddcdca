// A target for each step's decoder, made from the step's declaration alone.
//
// The pieces are the controls, the private header, a pattern for each context, and the streams.
#include <hwy/targets.h>

#include <random>

#include "../simd_targets.hpp"
#include "harness.hpp"
#include "support/numpy/latin1.hpp"

namespace fuzz {
namespace {

/// A seed's context repeats this many bytes, so that it adds little to the input.
constexpr u64 kPatternBytes = 192;
#ifdef WEIGHTMILL_LIBFUZZER
constexpr u64 kTries = 240;
#else
constexpr u64 kTries = 24;  // Enough for a test that the seeds work.
#endif

Data repeated(Bytes pattern, u64 size) {
  Data data(size);
  for (u64 at = 0; !pattern.empty() && at < size; at += pattern.size()) {
    wm::copy(pattern.first(std::min(pattern.size(), size - at)), Buffer(data).subspan(at));
  }
  return data;
}

Coder& coder() {
  static Coder one(session().host.registry, session().host.notes);
  return one;
}

/// The controls: a byte for the SIMD target, a byte for the wire version, the size of each input,
/// and then for each context its size, or 0 for the first input's.
void run_decoder(const Plugin& plugin, Bytes input) {
  const wm_step& declared = *plugin.step;
  const std::vector<Bytes> pieces = pieces_of(input);
  wm::Cursor controls(pieces[0], "the controls");
  const std::uint8_t choice = controls.u8();
  StoredStep step{plugin.name, 1U + controls.u8() % declared.wire_version, {}, {}, {}};
  std::vector<u64> sizes(declared.input_count);
  for (u64& size : sizes) size = controls.varint(kMostRestored, "an input's size");

  // Each buffer is an allocation of its own, so that an overrun shows.
  std::vector<Data> contexts;
  std::vector<Data> streams;
  if (pieces.size() > 1) step.header = data_of(pieces[1]);
  for (std::size_t i = 2; i < pieces.size(); ++i) {
    if (controls.remaining() != 0 && contexts.size() < declared.max_contexts) {
      const u64 size = controls.varint(kMostRestored, "a context's size");
      contexts.push_back(repeated(pieces[i], size == 0 ? sizes[0] : size));
    } else {
      streams.push_back(data_of(pieces[i]));
    }
  }

  static const auto simd = simd_choices();
  hwy::SetSupportedTargetsForTest(simd[choice % 16 % simd.size()]);
  const auto decode = [&](std::uint8_t dirt) {
    std::vector<Data> restored;
    restored.reserve(sizes.size());
    for (const u64 size : sizes) {
      std::ranges::fill(restored.emplace_back(size), dirt);
    }
    coder().decode_step(step, std::vector<Bytes>(streams.begin(), streams.end()),
                        std::vector<Bytes>(contexts.begin(), contexts.end()),
                        std::vector<Buffer>(restored.begin(), restored.end()));
    return restored;
  };
  const std::vector<Data> restored = decode(0);
  if (choice >= 0xC0 && restored != decode(0xFF)) finding("the decoder leaves bytes unwritten");
}

class SeedMaker {
 public:
  explicit SeedMaker(const Plugin& plugin) : plugin_(plugin) {}

  /// Encodes one random chunk with random settings. Nothing if the step declines.
  std::optional<Data> next() {
    const wm_step& declared = *plugin_.step;
    static constexpr Type kAnyTypes[] = {
        wm::kBytes, {"bf16", 2, 1}, {"f16", 2, 1}, {"f32", 4, 1}, {"f8_e5m2", 1, 1}};
    const std::span<const Type> types =
        declared.type_count != 0 ? std::span(declared.types, declared.type_count) : kAnyTypes;
    const Type type = types[turn_++ % types.size()];
    // Coders choose their method and their number of ways by size.
    static constexpr u64 kItems[] = {40, 300, 2100, 8448, 17000, 17000, 34000};
    const u64 row_blocks =
        std::max<u64>((below(2) == 0 ? 128 : 33) * (1 + below(3)) / type.block_items, 1);
    // A transform of given types only moves bits, which small chunks show as well.
    const u64 items =
        kItems[below(declared.type_count != 0 && !plugin_.is_codec ? 2 : std::size(kItems))];
    const u64 rows = items / (row_blocks * type.block_items) + 1;
    Data chunk = vary(weights(type, rows, row_blocks, random_()), type);

    Step step{random_settings()};
    const bool borrows = declared.min_contexts + below(2) > 0 && declared.max_contexts > 0;
    const Data pattern = data_of(Bytes(chunk).first(std::min(chunk.size(), kPatternBytes)));
    const Data context = repeated(pattern, chunk.size());
    if (borrows) {
      step.context = {kBaseStream};
      chunk = tuned(context, type);
    }
    const u64 row_bytes = row_blocks * type.block_bytes;
    const std::vector<Loan> loans(borrows ? 1 : 0);
    const std::vector<Stream> lent(loans.size(), {nullptr, type, row_bytes, context});
    const Arena::Frame frame(coder().streams());
    const Record record =
        coder().encode({step}, {{nullptr, type, row_bytes, chunk}, 0, loans, lent});
    if (record.steps.empty()) return std::nullopt;

    wm::Builder controls;
    controls.u8(static_cast<std::uint8_t>(random_()));
    controls.u8(static_cast<std::uint8_t>(declared.wire_version - 1)).varint(chunk.size());
    if (borrows) controls.varint(0);
    std::vector<Data> pieces{controls.release(), record.steps[0].header};
    if (borrows) pieces.push_back(pattern);
    for (const Bytes stream : std::span(record.stored).subspan(record.first_output())) {
      pieces.push_back(data_of(stream));
    }
    return joined(pieces);
  }

 private:
  u64 below(u64 count) { return random_() % count; }

  Settings random_settings() {
    Settings settings(plugin_);
    for (const wm_param& param : plugin_.params) {
      if (param.kind == WM_PARAM_BOOL) settings.set(param.name, below(2) == 0);
      if (param.choices == nullptr) continue;
      const Names choices = split(param.choices, ',');
      settings.set(param.name, choices[below(choices.size())]);
    }
    return settings;
  }

  /// Leaves the weights as they are, or makes them sparse, narrower than their type, noise, coarse
  /// or text.
  Data vary(Data chunk, const Type& type) {
    const u64 kind = below(8);
    const u64 width = type.block_bytes;
    for (u64 at = 0; kind < 4 && at < chunk.size(); at += width) {
      if (kind == 0 && below(4) != 0) std::fill_n(&chunk[at], width, 0);
      if (kind == 1) std::fill_n(&chunk[at], width / 2, 0);
      if (kind == 2) std::generate_n(&chunk[at], width, [&] { return std::uint8_t(random_()); });
      if (kind == 3) std::fill_n(&chunk[at], width - 1, 0);
    }
    if (plugin_.step->type_count == 0 && turn_ % 4 == 0) {
      const Data bytes = chunk;
      chunk.resize(numpy::latin1::text_size(bytes));
      numpy::latin1::to_text(bytes, chunk);
      chunk.resize(bytes.size());
    }
    return chunk;
  }

  /// Moves all values, some of them, or those of one stretch.
  Data tuned(Data chunk, const Type& type) {
    const u64 one_in = std::array{1, 1, 3, 50}[below(4)];
    const u64 end = below(3) == 0 ? chunk.size() / 3 : chunk.size();
    const u64 reach = 2 << below(6);
    for (u64 at = 0; at < end; at += type.block_bytes) {
      if (below(one_in) == 0) chunk[at] += static_cast<std::uint8_t>(below(reach) - below(reach));
      if (below(500) == 0) chunk[at + type.block_bytes - 1] = static_cast<std::uint8_t>(random_());
    }
    return chunk;
  }

  const Plugin& plugin_;
  std::mt19937 random_{1};
  u64 turn_ = 0;
};

Seeds step_seeds(const Plugin& plugin) {
  // A step that takes several inputs, or declines all of these, starts from its controls alone.
  Seeds seeds{Data(2 + plugin.step->input_count + plugin.step->min_contexts)};
  std::ranges::move(golden_seeds(plugin), std::back_inserter(seeds));
  SeedMaker maker(plugin);
  const u64 tries = plugin.step->type_count != 0 || plugin.step->max_contexts != 0 ? kTries : 15;
  for (u64 i = 0; i < tries; ++i) {
    attempt([&] {
      if (auto seed = maker.next()) seeds.push_back(std::move(*seed));
    });
  }
  return seeds;
}

void add_step_targets(std::vector<Target>& all) {
  for (const Plugin& plugin : session().host.registry.all()) {
    if (!plugin.step) continue;
    all.push_back({plugin.name, [&] { return step_seeds(plugin); },
                   [&](Bytes input) { run_decoder(plugin, input); }});
  }
}

const Targets kStepTargets(add_step_targets);

}  // namespace

}  // namespace fuzz
