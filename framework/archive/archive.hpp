// The files inside an archive, read by decoding the chunks that hold them.
#pragma once

#include "archive/chunk_cache.hpp"
#include "archive/container.hpp"
#include "program/host.hpp"

namespace weightmill {

/// What helps a base to tell its tensors of one name apart.
struct Borrower {
  std::string_view path;                      ///< Of the file that borrows.
  std::span<const FileEntry> base_files;      ///< That its archive was packed against, if known.
  std::span<const std::string> readers = {};  ///< See Needs::base_readers.
};

/// A base model, as a decoder needs it.
class Lender {
 public:
  virtual ~Lender() = default;
  /// Fails unless the bytes have the range's checksum.
  virtual void lend(const LentRange& range, const Borrower& borrower, Buffer into,
                    Workspace& workspace) const = 0;
  /// How many archives stand behind it, each needing the next.
  [[nodiscard]] virtual u64 chain_length() const = 0;
  /// The memory that lend() takes beyond what reading any archive does.
  [[nodiscard]] virtual u64 nesting_memory() const = 0;
};

/// How much of a base is read in advance to make sure that it is the right one.
enum class BaseCheck {
  kFirstLoan,  ///< The rest shows as it is decoded.
  kEveryLoan   ///< For an output that cannot be taken back.
};

/// Any number of threads may read at once.
class Archive {
 public:
  Archive(std::string name, const Plugin& reader, std::unique_ptr<Container> container,
          std::shared_ptr<const ChunkCache> cache, u64 memory)
      : name_(std::move(name)),
        reader_(reader),
        container_(std::move(container)),
        cache_(std::move(cache)),
        memory_(memory) {}

  /// Which chunks go through the cache: those that are read in part, or all.
  enum class Keep { kParts, kAll };

  void read(u64 file, u64 offset, Buffer into, Workspace& workspace,
            Keep keep = Keep::kParts) const;
  /// How many bytes from `offset` on are best read together. A pipe needs this call before each
  /// read.
  [[nodiscard]] u64 run_length(u64 file, u64 offset) const;

  void set_base(std::shared_ptr<const Lender> base) { base_ = std::move(base); }
  /// Says which of its family's archives could not be found.
  void set_missing_bases(std::string sentence) { missing_bases_ = std::move(sentence); }
  /// Describes the base, if it needs one and has none. Else empty.
  [[nodiscard]] std::string missing_base() const {
    return needs_base() && !base_ ? describe_base() : "";
  }
  /// Fails if a plugin or the base is missing.
  void require_needs(const Registry& registry) const;
  /// Also fails if the base is found to be wrong.
  void require_decodable(BaseCheck check, Run& run) const;
  /// See Lender.
  [[nodiscard]] u64 chain_length() const {
    return needs_base() && base_ ? base_->chain_length() + 1 : 0;
  }
  [[nodiscard]] u64 nesting_memory() const;

  /// As the user knows it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Plugin& reader() const { return reader_; }
  [[nodiscard]] Container& container() const { return *container_; }
  [[nodiscard]] const Layout& layout() const { return container_->index.layout; }
  /// A pipe knows them only once it is finished.
  [[nodiscard]] const Needs& needs() const { return container_->index.outcome.needs; }
  /// Before a pipe's summary has come, it may.
  [[nodiscard]] bool needs_base() const {
    return container_->is_pipe() || !needs().base_files.empty();
  }

  /// Of the archive itself, with any wrap; of a pipe, the bytes so far.
  [[nodiscard]] u64 size() const {
    return wrapped_size_ ? wrapped_size_->load() : container_->size();
  }
  void set_wrapped_size(std::shared_ptr<const std::atomic<u64>> size) {
    wrapped_size_ = std::move(size);
  }

 private:
  void decode(const Chunk& chunk, Buffer into, Workspace& workspace) const;
  Record foreign_record(const Chunk& chunk, Arena& arena) const;
  Record own_record(const Chunk& chunk, Arena& arena) const;
  Bytes borrow(const Loan& loan, const Chunk& chunk, Workspace& workspace) const;
  void borrow_from_self(const LentRange& range, const Chunk& chunk, Keep keep, Buffer into,
                        Workspace& workspace) const;
  void borrow_from_base(const LentRange& range, const Chunk& chunk, Buffer into,
                        Workspace& workspace) const;
  /// False if the chunk borrows nothing from the base.
  bool check_loans(const Chunk& chunk, Workspace& workspace) const;
  [[nodiscard]] std::string describe_base() const;
  [[noreturn]] void fail_without_base() const;

  static inline std::atomic<u64> last_serial = 0;

  u64 serial_ = ++last_serial;  // An address could be used again by another archive.
  std::string name_;
  const Plugin& reader_;
  std::unique_ptr<Container> container_;
  std::shared_ptr<const ChunkCache> cache_;
  u64 memory_;
  std::shared_ptr<const Lender> base_;
  std::string missing_bases_;
  std::shared_ptr<const std::atomic<u64>> wrapped_size_;
};

}  // namespace weightmill
