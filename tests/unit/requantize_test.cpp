#include <boost/test/unit_test.hpp>

#include <random>

#include "../requantize_cases.hpp"
#include "float_modes.hpp"
#include "rig.hpp"

BOOST_AUTO_TEST_SUITE(requantize_codec)

namespace cases = requantize_cases;
using Loans = std::vector<rig::Data>;

constexpr wm::Type kF32{"f32", 4, 1};

rig::Data as_data(const std::vector<float>& values) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
  return {bytes, bytes + 4 * values.size()};
}

/// Each value is moved by up to `noise` of itself.
rig::Data weights(float noise = 0) {
  std::mt19937 random(1);
  const auto uniform = [&] { return static_cast<float>(random() % 2001) / 1000 - 1; };
  std::vector<float> values(cases::kValues);
  for (float& value : values) {
    value = uniform() + uniform() + uniform();
    value *= 1 + noise * uniform();
  }
  return as_data(values);
}

/// Weights with ties, zeros, subnormals, values whose squares overflow, infinities and NaNs.
rig::Data odd_weights() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kOdd{0.0F,   -0.0F,     1e-42F,     0x1.fp99F,
                            -3e38F, kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN()};
  constexpr std::array kFactors{1.0F, 0.0F, 1e-40F, 1e-20F, 1e-6F, 1e15F, 1e29F, 1.0F};
  std::mt19937 random(2);
  std::vector<float> values(cases::kValues);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = (static_cast<float>(random() % 65) / 4 - 8) * kFactors[i / 256 % kFactors.size()];
    if (i >= values.size() / 2 && random() % 16 == 0) values[i] = kOdd[random() % kOdd.size()];
  }
  return as_data(values);
}

rig::Data decode(const cases::Case& one, const Loans& loans) {
  static weightmill::Notes notes;
  static weightmill::Coder coder(rig::bundled(), notes);
  rig::Data restored(one.size, 0xA5);
  const wm::Buffer into = restored;
  coder.decode_step({"requantize", 1, {}, {}, one.header},
                    std::vector<wm::Bytes>(one.streams.begin(), one.streams.end()),
                    std::vector<wm::Bytes>(loans.begin(), loans.end()), {&into, 1});
  return restored;
}

/// `floats` if the source is F32, and noise for all else.
Loans loans_for(const cases::Case& one, const rig::Data& floats) {
  Loans loans;
  for (const std::uint64_t size : one.loan_sizes) {
    loans.push_back(size == floats.size() ? floats : rig::random_bytes(size, loans.size()));
  }
  return loans;
}

/// Returns what restores the chunk, or nothing if the step declines it.
std::optional<cases::Case> encode(const requantize::Type& type, const rig::Data& chunk,
                                  const rig::Data& source, const char* effort = "fast") {
  static weightmill::Notes notes;
  static weightmill::Coder coder(rig::bundled(), notes);
  weightmill::Step step{
      weightmill::Settings(rig::bundled().require("requantize", weightmill::Role::kStep))};
  step.settings.set("effort", std::string(effort));
  step.context = {weightmill::kBaseStream};
  const weightmill::Loan loan;
  const wm::Stream lent{nullptr, kF32, 0, source};
  const weightmill::Arena::Frame frame(coder.streams());
  const weightmill::Record record =
      coder.encode({step}, {{nullptr, type.block, 0, chunk}, 0, {&loan, 1}, {&lent, 1}});
  if (record.steps.empty()) return std::nullopt;
  cases::Case coded{type.block.name, record.steps[0].header, {}, {}, chunk.size()};
  for (const wm::Bytes stream : std::span(record.stored).subspan(record.first_output())) {
    coded.streams.emplace_back(stream.begin(), stream.end());
  }
  return coded;
}

/// Returns the size of its streams.
std::size_t round_trip(const requantize::Type& type, const rig::Data& chunk,
                       const rig::Data& source, const char* effort = "fast") {
  const std::optional<cases::Case> coded = encode(type, chunk, source, effort);
  BOOST_REQUIRE_MESSAGE(coded, type.block.name << " was declined");
  const cases::Case& one = coded.value_or(cases::Case());
  BOOST_CHECK_MESSAGE(decode(one, {source}) == chunk, type.block.name << " did not come back");
  std::size_t size = 0;
  for (const rig::Data& stream : one.streams) size += stream.size();
  return size;
}

/// Blocks that a quantiser could have written: a codebook has every point, and sums are right.
rig::Data valid_noise(const requantize::Type& type) {
  const bool is_redundant = wm::is(type.block, "tq1_0") || wm::is(type.block, "q8_k");
  if (!is_redundant) return rig::random_bytes(cases::size_of(type), type.id);
  return decode(cases::quantising(type), {rig::random_bytes(4 * cases::kValues, type.id)});
}

BOOST_AUTO_TEST_CASE(any_bytes_survive_any_source) {
  rig::Data ragged = weights();
  ragged.resize(1001);
  const Loans sources{weights(), odd_weights(), ragged, {}};
  for (const requantize::Type& type : requantize::kTypes) {
    const rig::Data chunk = valid_noise(type);
    for (const rig::Data& source : sources) round_trip(type, chunk, source);
    round_trip(type, chunk, sources[1], "max");
    round_trip(type, {chunk.begin(), chunk.begin() + type.block.block_bytes}, sources[0]);
  }
}

BOOST_AUTO_TEST_CASE(the_nearer_the_source_the_less_it_costs) {
  const Loans sources{weights(), weights(0.001F), weights(0.05F)};
  for (const requantize::Type& type : requantize::kTypes) {
    if (type.has_codebook()) continue;
    const rig::Data chunk = decode(cases::quantising(type), {sources[0]});
    const std::size_t exact = round_trip(type, chunk, sources[0]);
    const std::size_t near = round_trip(type, chunk, sources[1]);
    const std::size_t far = round_trip(type, chunk, sources[2]);
    BOOST_TEST_INFO(type.block.name << ": " << exact << ", " << near << ", " << far);
    BOOST_TEST((exact <= 20 && exact <= near && near < far && far < chunk.size()));
  }
}

BOOST_AUTO_TEST_CASE(only_the_greatest_effort_repeats_a_search) {
  const rig::Data source = weights();
  for (const requantize::Type& type : requantize::kTypes) {
    if (!cases::has_search(type)) continue;
    const rig::Data chunk = decode(cases::quantising(type, true), {source});
    BOOST_TEST(round_trip(type, chunk, source, "max") <= 20U);
    BOOST_TEST(round_trip(type, chunk, source) > 60U);
  }
}

BOOST_AUTO_TEST_CASE(bytes_that_no_field_holds_are_declined) {
  for (const char* name : {"tq1_0", "q8_k"}) {
    const requantize::Type& type = requantize::type_named(name);
    BOOST_TEST(!encode(type, rig::random_bytes(cases::size_of(type), 0), weights()));
  }
  BOOST_TEST(!encode(requantize::type_named("q4_0"), rig::Data(19), weights()));
}

/// What every case restores from ordinary and from odd values, and what those then encode to.
Loans all_results() {
  static const std::vector<cases::Case> all = cases::all_cases();
  static const Loans sources{weights(), odd_weights()};
  static const Loans chunks = [] {
    Loans noise;
    for (const requantize::Type& type : requantize::kTypes) noise.push_back(valid_noise(type));
    return noise;
  }();
  static const std::vector<Loans> loans = [] {
    std::vector<Loans> each;
    each.reserve(all.size());
    for (const cases::Case& one : all) each.push_back(loans_for(one, sources[1]));
    return each;
  }();
  Loans results;
  for (std::size_t i = 0; i < all.size(); ++i) {
    results.push_back(decode(all[i], loans[i]));
    if (loans[i][0] == sources[1] && loans[i].size() == 1)
      results.push_back(decode(all[i], {sources[0]}));
  }
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const Loans streams =
        encode(requantize::kTypes[i], chunks[i], sources[1]).value_or(cases::Case()).streams;
    results.insert(results.end(), streams.begin(), streams.end());
  }
  return results;
}

BOOST_AUTO_TEST_CASE(every_simd_target_gives_the_same_bytes) {
  const Loans expected = all_results();
  rig::for_each_simd_target([&] { BOOST_TEST((all_results() == expected)); });
}

BOOST_AUTO_TEST_CASE(the_callers_float_mode_changes_nothing_and_is_kept) {
  rig::check_in_every_mode(all_results);
}

bool is_refused(const cases::Case& one, const Loans& loans) {
  try {
    decode(one, loans);
  } catch (const wm::Error& error) {
    BOOST_TEST(error.status() == WM_DAMAGED, one.name << ": " << error.what());
    return true;
  }
  return false;
}

BOOST_AUTO_TEST_CASE(damage_is_refused_or_harmless) {
  std::vector<cases::Case> some{cases::quantising(requantize::type_named("q4_k")),
                                cases::nested_scales()};
  cases::add_scaled(requantize::type_named("int4"), some);
  for (const cases::Case& one : some) {
    const Loans loans = loans_for(one, weights());
    for (std::size_t at = 0; at < one.header.size(); ++at) {
      cases::Case changed = one;
      for (const std::uint8_t byte : rig::Data{0, 3, 127, 255}) {
        changed.header[at] = byte;
        is_refused(changed, loans);
      }
      changed.header = {one.header.begin(), one.header.begin() + static_cast<std::ptrdiff_t>(at)};
      BOOST_TEST(is_refused(changed, loans));
    }
    BOOST_TEST(!is_refused(one, Loans(loans.size())));
    if (one.streams.empty()) continue;
    cases::Case longer = one;
    longer.size *= 3;
    BOOST_TEST(is_refused(longer, loans));
    cases::Case cut = one;
    cut.streams[0].pop_back();
    BOOST_TEST(is_refused(cut, loans));
  }
}

BOOST_AUTO_TEST_SUITE_END()
