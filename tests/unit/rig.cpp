#include "rig.hpp"

#include <boost/test/unit_test.hpp>

#include <hwy/targets.h>

#include <random>

#include "../simd_targets.hpp"

namespace rig {
namespace {

/// Copies the outputs of the one step that runs.
struct Capture : weightmill::StepObserver {
  void encoded(const weightmill::Step&, const weightmill::StreamTable& streams,
               const weightmill::StreamIds&, weightmill::StreamId first_output, bool,
               double) override {
    for (auto id = first_output; id < streams.size(); ++id) {
      const wm::Bytes bytes = streams[id].stream.bytes;
      result.names.push_back(streams[id].name);
      result.types.push_back(streams[id].type_name);
      result.streams.emplace_back(bytes.begin(), bytes.end());
    }
  }
  void decoded(const weightmill::StoredStep&, std::span<const wm::Buffer> /*inputs*/,
               double) override {}

  Encoded result;
};

}  // namespace

const weightmill::Registry& bundled() {
  static const weightmill::Registry registry = weightmill::Registry::load({});
  return registry;
}

Data random_bytes(std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Data bytes(size + 8);
  for (std::size_t i = 0; i < size; i += 8) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[i], &word, 8);
  }
  return {bytes.begin(), bytes.end() - 8};
}

void for_each_simd_target(const std::function<void()>& body) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const auto choice : simd_choices()) {
    hwy::SetSupportedTargetsForTest(choice);
    body();
  }
}

std::size_t Encoded::size() const {
  std::size_t total = step.header.size();
  for (const Data& stream : streams) total += stream.size();
  return total;
}

bool Encoded::operator==(const Encoded& other) const {
  return step.header == other.step.header && streams == other.streams;
}

Step::Step(const std::string& plugin, const Values& values)
    : settings_(bundled().require(plugin, weightmill::Role::kStep)), coder_(bundled(), notes_) {
  for (const auto& [name, value] : values) settings_.set(name, value);
}

std::optional<Encoded> Step::encode(wm::Bytes bytes, wm::Type type, std::uint64_t row_bytes,
                                    std::optional<wm::Bytes> context) {
  weightmill::Step step{settings_};
  if (context) step.context = {weightmill::kBaseStream};
  const std::vector<weightmill::Loan> loans(context ? 1 : 0);
  const std::vector<wm::Stream> lent(loans.size(),
                                     {nullptr, type, row_bytes, context.value_or(bytes)});
  const weightmill::ChunkData chunk{{nullptr, type, row_bytes, bytes}, 0, loans, lent};

  Capture capture;
  const weightmill::Arena::Frame frame(coder_.streams());
  coder_.observe(&capture);
  const weightmill::Record record = coder_.encode({step}, chunk);
  coder_.observe(nullptr);
  if (record.steps.empty()) return std::nullopt;
  capture.result.step = record.steps.front();
  capture.result.input_size = bytes.size();
  return capture.result;
}

Data Step::decode(const Encoded& encoded, std::optional<wm::Bytes> context) {
  Data restored(encoded.input_size, 0xA5);
  const std::vector<wm::Bytes> streams(encoded.streams.begin(), encoded.streams.end());
  const std::vector<wm::Bytes> contexts(context ? 1 : 0, context.value_or(wm::Bytes()));
  const wm::Buffer into = restored;
  coder_.observe(nullptr);
  coder_.decode_step(encoded.step, streams, contexts, {&into, 1});
  return restored;
}

std::size_t round_trip_on_every_target(Step& step, const Data& input, wm::Type type,
                                       std::size_t row_bytes) {
  const Encoded encoded = step.encode(input, type, row_bytes).value();
  for_each_simd_target([&] {
    BOOST_REQUIRE(step.encode(input, type, row_bytes).value() == encoded);
    BOOST_REQUIRE(step.decode(encoded) == input);
  });
  return encoded.size();
}

}  // namespace rig
