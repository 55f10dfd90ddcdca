#include "format/record.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "loader/plugin.hpp"

namespace weightmill {
namespace {

using From = LentRange::From;

constexpr u64 kPreambleCheckBytes = 4;

std::uint32_t preamble_check(Bytes preamble) { return static_cast<std::uint32_t>(xxh3(preamble)); }

/// For each stream, whether its bytes are in the record.
std::vector<bool> streams_left(const Record& record) {
  std::vector<bool> left(record.sizes.size(), true);
  std::fill(left.begin() + kFirstLoanId, left.begin() + record.first_output(), false);
  for (const StoredStep& step : record.steps) {
    for (const StreamId id : step.inputs) left[id] = false;
  }
  return left;
}

void write_ids(const StreamIds& ids, wm::Builder& out) {
  out.varint(ids.size());
  for (const StreamId id : ids) out.varint(id);
}

void write_loan(const Loan& loan, wm::Builder& out) {
  out.varint(loan.size());
  for (const LentRange& range : loan) {
    out.varint(range.size).varint(static_cast<u64>(range.from));
    if (range.from == From::kBase) {
      out.sized(range.tensor).varint(range.part).varint(range.offset).u64(range.checksum);
    }
    if (range.from == From::kSelf) out.varint(range.file).varint(range.offset);
  }
}

wm::Builder write_preamble(const Record& record) {
  wm::Builder fields;
  fields.varint(record.chunk_size()).u64(record.checksum.value());
  fields.varint(record.loans.size());
  for (const Loan& loan : record.loans) write_loan(loan, fields);
  fields.varint(record.steps.size());
  std::size_t next_id = record.first_output();
  for (auto step = record.steps.begin(); step != record.steps.end(); ++step) {
    const auto earlier = std::find_if(record.steps.begin(), step,
                                      [&](const auto& other) { return other.name == step->name; });
    fields.varint(earlier == step ? 0 : earlier - record.steps.begin() + 1);
    if (earlier == step) fields.sized(step->name).varint(step->wire_version);
    write_ids(step->inputs, fields);
    write_ids(step->contexts, fields);
    fields.sized(step->header).varint(step->output_count);
    for (std::uint32_t i = 0; i < step->output_count; ++i) fields.varint(record.sizes[next_id++]);
  }
  if (fields.size() > limits::kPreambleBytes) {
    fail(WM_USAGE, "the steps' headers are past the limit of ", limits::kPreambleBytes, " bytes");
  }
  wm::Builder preamble;
  preamble.sized(fields.bytes()).u32(preamble_check(fields.bytes()));
  return preamble;
}

u64 payload_size(const Record& record) {
  u64 size = 0;
  for (const Bytes stream : record.stored) size += stream.size();
  return size;
}

LentRange read_lent_range(wm::Cursor& in, u64 room, u64 version) {
  LentRange range{.size = in.varint(room, "a lent range's size")};
  if (range.size == 0) damaged("a lent range is empty");
  constexpr auto kLastKind = static_cast<u64>(From::kSelf);
  range.from =
      version == 1 ? From::kBase : static_cast<From>(in.varint(kLastKind, "a lent range's kind"));
  if (range.from == From::kBase) range.tensor = wm::as_text(in.sized());
  if (version == 1 && range.tensor.empty()) range.from = From::kZeros;
  if (range.from == From::kZeros) return range;
  if (range.from == From::kBase) range.part = in.varint(limits::kParts, "a lent part");
  if (range.from == From::kSelf) range.file = in.varint(limits::kFiles, "a lent file");
  range.offset = in.varint(limits::kTotalBytes, "a lent range's offset");
  if (range.from == From::kBase) range.checksum = in.u64();
  return range;
}

/// Format 1 has at most one loan, which is as long as the chunk.
std::vector<Loan> read_loans(wm::Cursor& in, u64 chunk_size, u64 version) {
  std::vector<Loan> loans(version == 1 ? 1 : in.varint(limits::kLoans, "the number of loans"));
  u64 room = version == 1 ? chunk_size : limits::kLoanBytes;
  for (Loan& loan : loans) {
    for (u64 left = in.varint(room, "the number of lent ranges"); left > 0; --left) {
      room -= loan.emplace_back(read_lent_range(in, room, version)).size;
    }
  }
  if (version == 1 && loans.front().empty()) return {};
  if (version == 1 && room != 0) damaged("the lent ranges are shorter than the chunk");
  return loans;
}

/// Reads the steps while following which streams are live.
class StepReader {
 public:
  StepReader(wm::Cursor& in, Record& record)
      : in_(in), record_(record), live_(record.first_output(), true) {
    live_[kFirstLoanId] = !record.loans.empty();
  }

  StoredStep read() {
    StoredStep step;
    const u64 earlier = in_.varint(record_.steps.size(), "a reference to an earlier step");
    if (earlier == 0) {
      step.name = wm::as_text(in_.sized());
      step.wire_version = static_cast<std::uint32_t>(in_.varint(UINT32_MAX, "a wire version"));
      if (!is_plugin_name(step.name) || step.wire_version == 0) damaged("a step's name is invalid");
    } else {
      step.name = record_.steps[earlier - 1].name;
      step.wire_version = record_.steps[earlier - 1].wire_version;
    }
    step.inputs = read_ids(true);
    step.contexts = read_ids(false);
    const Bytes header = in_.sized();
    step.header.assign(header.begin(), header.end());
    step.output_count = static_cast<std::uint32_t>(in_.varint(limits::kStreams, "a stream count"));
    for (std::uint32_t i = 0; i < step.output_count; ++i) {
      record_.sizes.push_back(in_.varint(limits::stream_bytes(record_.chunk_size()), "a stream"));
      live_.push_back(true);
    }
    return step;
  }

 private:
  StreamIds read_ids(bool consume) {
    StreamIds ids(in_.varint(limits::kStreams, "a stream count"));
    for (StreamId& id : ids) {
      id = static_cast<StreamId>(in_.varint(live_.size() - 1, "a stream's number"));
      const bool is_loan = id != kChunkId && id < record_.first_output();
      if (!live_[id] || (consume && is_loan)) damaged("a step uses a stream that is gone");
      if (consume) live_[id] = false;
    }
    return ids;
  }

  wm::Cursor& in_;
  Record& record_;
  std::vector<bool> live_;
};

}  // namespace

u64 size_of(const Loan& loan) {
  u64 size = 0;
  for (const LentRange& range : loan) size += range.size;
  return size;
}

bool Record::borrows(From from) const {
  return std::ranges::any_of(loans, [&](const Loan& loan) {
    return std::ranges::count(loan, from, &LentRange::from) != 0;
  });
}

void check_record_limits(const Record& record) {
  u64 emitted = 0;
  for (std::size_t id = record.first_output(); id < record.sizes.size(); ++id)
    emitted += record.sizes[id];
  const auto check = [](u64 count, u64 limit, const char* what) {
    if (count > limit) damaged("the chunk has ", count, what, ", past the limit of ", limit);
  };
  check(record.steps.size(), limits::kSteps, " steps");
  check(record.sizes.size(), limits::kStreams, " streams");
  check(emitted, limits::stream_bytes(record.chunk_size()), " bytes of streams");
}

u64 record_size(const Record& record) {
  return write_preamble(record).size() + payload_size(record);
}

u64 preamble_size(Bytes prefix) {
  wm::Cursor in(prefix, "the record");
  const u64 fields = in.varint(limits::kPreambleBytes, "the size of the record's preamble");
  return in.position() + fields + kPreambleCheckBytes;
}

std::uint32_t check_of(Bytes record) {
  wm::Cursor in(record, "the record");
  in.sized();
  return in.u32();
}

Record read_preamble(Bytes preamble, u64 version) {
  wm::Cursor outer(preamble, "the record");
  const Bytes fields = outer.sized();
  if (outer.u32() != preamble_check(fields)) damaged("the record's preamble fails its checksum");

  wm::Cursor in(fields, "the record's preamble");
  Record record;
  const u64 size = in.varint(limits::kChunkBytes, "the chunk's size");
  record.checksum = in.u64();
  record.loans = read_loans(in, size, version);
  record.sizes = {size};
  for (const Loan& loan : record.loans) record.sizes.push_back(size_of(loan));
  record.sizes.resize(record.first_output());
  StepReader steps(in, record);
  for (u64 count = in.varint(limits::kSteps, "the number of steps"); count > 0; --count) {
    record.steps.push_back(steps.read());
    check_record_limits(record);
  }
  in.expect_end();
  return record;
}

Record read_record(Bytes bytes, u64 version) {
  wm::Cursor in(bytes, "the record");
  Record record = read_preamble(in.take(preamble_size(bytes)), version);
  const std::vector<bool> left = streams_left(record);
  for (std::size_t id = 0; id < left.size(); ++id) {
    record.stored.push_back(in.take(left[id] ? record.sizes[id] : 0));
  }
  in.expect_end();
  return record;
}

// A codec asks for room for its worst case, which is up to half as much again as its input.
void RecordBytes::open(u64 chunk_size) {
  parts_.clear();
  claim_ = {};
  used_ = 0;
  const u64 room = round_up(chunk_size + chunk_size / 2 + 128 * kKiB, kAlignment);
  if (slabs_ != nullptr && room <= Slabs::kSlabBytes / 2) claim_ = {*slabs_, room};
}

/// False if the rest does not fit behind the streams that are there, or if those leave wide gaps.
bool RecordBytes::store_in_room(Bytes preamble, const Record& record) {
  const Buffer room = claim_.bytes();
  u64 end = 0;
  u64 inside = 0;
  for (const Bytes stream : record.stored) {
    if (stream.empty() || !contains(room, stream)) continue;
    end = std::max<u64>(end, stream.data() + stream.size() - room.data());
    inside += stream.size();
  }
  used_ = end + preamble.size() + payload_size(record) - inside;
  if (end > inside + inside / 8 || used_ > room.size()) return false;
  const auto append = [&](Bytes bytes) {
    wm::copy(bytes, room.subspan(end));
    return room.subspan(std::exchange(end, end + bytes.size()), bytes.size());
  };
  parts_ = {append(preamble)};
  for (const Bytes stream : record.stored) {
    if (!stream.empty()) parts_.push_back(contains(room, stream) ? stream : append(stream));
  }
  return true;
}

void RecordBytes::store(const Record& record) {
  const wm::Builder preamble = write_preamble(record);
  if (store_in_room(preamble.bytes(), record)) return;
  used_ = preamble.size() + payload_size(record);
  const Slabs::Claim holds_streams = std::move(claim_);
  if (slabs_ != nullptr) claim_ = {*slabs_, used_};
  Buffer rest = slabs_ != nullptr ? claim_.bytes() : own_.resize(used_);
  parts_ = {rest};
  const auto append = [&](Bytes bytes) {
    wm::copy(bytes, rest);
    rest = rest.subspan(bytes.size());
  };
  append(preamble.bytes());
  for (const Bytes stream : record.stored) append(stream);
}

u64 RecordBytes::size() const {
  u64 total = 0;
  for (const Bytes part : parts_) total += part.size();
  return total;
}

Record RecordBytes::read() const {
  if (parts_.size() == 1) return read_record(parts_.front());
  Record record = read_preamble(parts_.front());
  const std::vector<bool> left = streams_left(record);
  std::size_t next = 1;
  for (std::size_t id = 0; id < left.size(); ++id) {
    const u64 size = left[id] ? record.sizes[id] : 0;
    record.stored.push_back(size != 0 && next < parts_.size() ? parts_[next++] : Bytes());
    if (record.stored.back().size() != size) damaged("a stream has not the size in its preamble");
  }
  if (next != parts_.size()) damaged("the record has more streams than its preamble");
  return record;
}

}  // namespace weightmill
