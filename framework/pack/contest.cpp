#include "pack/contest.hpp"

namespace weightmill {
namespace {

/// A record that borrows is tied to what it borrows. It must save more than two coders differ by on
/// unrelated data, and with a base enough to pay for a longer summary.
u64 cost_of(const Record& record) {
  const u64 size = record_size(record);
  if (record.loans.empty()) return size;
  return size + size / 128 + (record.borrows(LentRange::From::kBase) ? 128 : 0);
}

const Program& steps_of(const Rule* rule) {
  static const Program kNoSteps;
  return rule != nullptr ? rule->steps : kNoSteps;
}

}  // namespace

void Contest::enter(const Rule* rule, const ChunkData& data) {
  if (is_settled()) return;
  const std::size_t depth = coder_.streams().depth();
  ChunkData given = data;
  given.checksum = checksum_;
  const Record rival = coder_.encode(steps_of(rule), given, record_.room());
  checksum_ = rival.checksum;
  const u64 cost = rule == own_ ? own_size_ = record_size(rival) : cost_of(rival);
  if (cost >= least_) return coder_.streams().rewind(depth);
  record_.store(rival);
  winner_ = rule;
  winners_data_ = &data;
  last_step_ = rival.steps.empty() ? "" : rival.steps.back().name;
  least_ = cost;
}

void Contest::check() const { coder_.check(record_.read(), steps_of(winner_), *winners_data_); }

// A trial that did far better than the chunk's own rule has explained why it holds little.
bool Contest::defies_forecasts(u64 little) const {
  return own_size_ <= little && least_ >= own_size_ / 2;
}

}  // namespace weightmill
