#include "pack/kept_records.hpp"

namespace weightmill {

void RecordRun::write(const std::function<void(Bytes)>& sink) const {
  constexpr u64 kSmallPart = 16 * kKiB;
  std::vector<std::uint8_t> joined;
  const auto flush = [&] {
    if (!joined.empty()) sink(joined);
    joined.clear();
  };
  for (const RecordBytes& record : records) {
    for (const Bytes part : record.parts()) {
      const bool is_small = part.size() < kSmallPart;
      if (is_small) joined.insert(joined.end(), part.begin(), part.end());
      if (!is_small || joined.size() >= 8 * kSmallPart) flush();
      if (!is_small) sink(part);
    }
  }
  flush();
}

std::vector<RecordRun> KeptRecords::take(u64 count) {
  if (count > records_.size()) fail(WM_FAULT, "the writer wrote more records than are kept");
  std::vector<RecordRun> runs;
  for (; count > 0; --count, records_.pop_front()) {
    if (runs.empty() || runs.back().size >= kMiB) runs.emplace_back();
    runs.back().size += records_.front().size();
    runs.back().records.push_back(std::move(records_.front()));
  }
  return runs;
}

}  // namespace weightmill
