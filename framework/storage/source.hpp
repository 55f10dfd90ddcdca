// The bytes of one file, wherever it lies.
#pragma once

#include <map>
#include <optional>

#include "base/hash.hpp"
#include "base/notes.hpp"
#include "base/text.hpp"

namespace weightmill {

/// How much is read at once where nothing suggests another size.
inline constexpr u64 kPieceBytes = 2 * kMiB;

/// What the name of a blob says of its bytes.
struct NamedDigests {
  std::optional<Digest> sha256;
  std::string git_object;  ///< In hex.
};

/// One version of a file: the one that was there when it was opened. Any number of threads may read
/// at once.
class Source {
 public:
  explicit Source(std::string name) : name_(std::move(name)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// As the user knows it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] virtual u64 size() const = 0;
  /// Fills all of `into`, which lies within the file.
  virtual void read(u64 offset, Buffer into) const = 0;

  /// Whether each read may cost a round trip, so that no byte should be read twice or in vain.
  [[nodiscard]] virtual bool is_remote() const { return false; }
  /// A hint: these bytes are about to be read, once, in about the order of the file.
  virtual void expect(std::span<const wm_extent> /*extents*/) const {}
  /// A hint: these bytes will be read more than once, and are worth keeping.
  virtual void expect_again(std::span<const wm_extent> /*extents*/) const {}
  /// A hint: a reader that goes through the file in order needs these bytes no more.
  virtual void let_go(wm_extent /*extent*/) const {}

  /// A name that the storage gives it alone, whatever names led there. Empty if it has none.
  [[nodiscard]] virtual std::string location() const { return ""; }
  /// Whether `mount` shows it, so that it is only a view of some other file.
  [[nodiscard]] virtual bool is_mounted() const { return false; }
  /// Equal for two that may be the same version of one file, which is_same_file() then decides.
  [[nodiscard]] virtual u64 version() const { return size(); }
  [[nodiscard]] virtual bool is_same_file(const Source& other) const { return this == &other; }
  /// Fails if reads so far may have given the bytes of another version.
  virtual void require_unchanged() const {}
  /// Also fails if another version has taken its place.
  virtual void require_still_there() const {}

  [[nodiscard]] virtual NamedDigests named_digests() const { return {}; }

 protected:
  [[noreturn]] void fail_changed() const;

 private:
  std::string name_;
};

using SharedSource = std::shared_ptr<const Source>;

/// For a salvage: reads zeros where the storage fails to give bytes, and warns of it.
void read_past_bad_blocks(const Source& source, u64 offset, Buffer into, Notes& notes);

/// The files that a piece of work has opened.
class SourceSet {
 public:
  void add(const SharedSource& source) { by_version_.emplace(source->version(), source); }
  [[nodiscard]] bool contains(const Source& source) const;
  [[nodiscard]] bool has_same_files(const SourceSet& other) const;
  [[nodiscard]] std::vector<SharedSource> all() const;

 private:
  std::multimap<u64, SharedSource> by_version_;
};

}  // namespace weightmill
