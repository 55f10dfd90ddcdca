// A chunk as an archive stores it: the steps that ran, then the streams that were left.
// docs/archive-records.md gives the layout.
#pragma once

#include <optional>
#include <string>

#include "format/layout.hpp"
#include "os/slabs.hpp"

namespace weightmill {

/// A stream's number in its record: the chunk, the loans, then the outputs in the order of their
/// emission. The first loan's number is skipped if there is none.
using StreamId = std::uint32_t;
using StreamIds = std::vector<StreamId>;
inline constexpr StreamId kChunkId = 0;
inline constexpr StreamId kFirstLoanId = 1;

struct LentRange {
  enum class From : std::uint8_t { kZeros, kBase, kSelf };

  From from = From::kZeros;
  u64 size = 0;
  u64 offset = 0;           ///< In the part of the base's tensor, or in the file of this archive.
  u64 file = 0;             ///< For kSelf. The rest is for kBase.
  std::string tensor = {};  ///< As its own file names it. Other files may have that name too.
  u64 part = 0;
  u64 checksum = 0;
};

/// One context of a chunk: these ranges, one after another.
using Loan = std::vector<LentRange>;

u64 size_of(const Loan& loan);

struct StoredStep {
  std::string name;
  std::uint32_t wire_version = 1;
  StreamIds inputs;
  StreamIds contexts;
  std::vector<std::uint8_t> header;
  std::uint32_t output_count = 0;
};

struct Record {
  std::optional<u64> checksum;  ///< Of the chunk. Only other people's archives lack one.
  std::vector<Loan> loans;
  std::vector<StoredStep> steps;
  std::vector<u64> sizes;     ///< Of every stream, by id.
  std::vector<Bytes> stored;  ///< By id; empty for a stream that a step consumed.

  [[nodiscard]] u64 chunk_size() const { return sizes[kChunkId]; }
  [[nodiscard]] StreamId first_output() const {
    return kFirstLoanId + static_cast<StreamId>(loans.empty() ? 1 : loans.size());
  }
  [[nodiscard]] bool borrows(LentRange::From from) const;
};

u64 record_size(const Record& record);
/// Checks that the steps can be run backwards. `stored` points into `bytes`.
Record read_record(Bytes bytes, u64 version = kFormatVersion);

/// The size of a record's preamble, from its first kRecordPrefix bytes or all of it.
inline constexpr u64 kRecordPrefix = 4;
u64 preamble_size(Bytes prefix);
/// Reads a preamble alone, and leaves `stored` empty.
Record read_preamble(Bytes preamble, u64 version = kFormatVersion);
/// The checksum that a record's preamble ends with. It is not checked here.
std::uint32_t check_of(Bytes record);

/// A record as an archive stores it. With slabs, which must outlive it, a record lies in parts: its
/// streams stay where their codecs left them. Without, it is one part in memory of its own.
class RecordBytes {
 public:
  explicit RecordBytes(Slabs* slabs = nullptr) : slabs_(slabs) {}

  /// Forgets its record, and makes room for that of a chunk of this size.
  void open(u64 chunk_size);
  /// Where codecs may leave their streams, until the first store(). It may be empty.
  [[nodiscard]] Buffer room() const { return parts_.empty() ? claim_.bytes() : Buffer(); }
  /// Takes the place of any record stored before. Copies the streams that are not in the room.
  void store(const Record& record);
  /// After the last store(): gives back the rest of the room.
  void close() { claim_.settle(used_); }

  /// To be written one after another. The first holds the preamble.
  [[nodiscard]] std::span<const Bytes> parts() const { return parts_; }
  [[nodiscard]] u64 size() const;
  /// As read_record() of all the parts.
  [[nodiscard]] Record read() const;

 private:
  bool store_in_room(Bytes preamble, const Record& record);

  Slabs* slabs_;
  Slabs::Claim claim_;
  u64 used_ = 0;  // Of the claim.
  Block own_;
  std::vector<Bytes> parts_;
};

/// Fails if a program made more than any archive may hold.
void check_record_limits(const Record& record);

}  // namespace weightmill
