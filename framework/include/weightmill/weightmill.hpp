// weightmill as a library: convert, verify, open a model, read a tensor. See docs/library.md.
//
// Failures throw weightmill::Error, whose status() is WM_DAMAGED, WM_USAGE, WM_ENVIRONMENT or
// WM_FAULT. Structs gain members only at their ends, so fill and read them by name.
#pragma once

#include <weightmill/sdk/bytes.hpp>
#include <weightmill/sdk/error.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace weightmill {

using wm::Error;

const char* version();

enum class Check {
  kFull,  ///< Decode and compare each chunk when packing, and check SHA-256 when restoring.
  kFast   ///< Skip those two. Chunk checksums are still checked and SHA-256 still recorded.
};

struct Progress {
  const char* phase;
  std::uint64_t done;
  std::uint64_t total;  ///< In bytes; 0 while unknown.
};

/// Files in memory, as inputs, bases and outputs. Their names start with kPrefix, and "/"
/// makes folders of them. Copies share one set of files, which any thread may use.
class MemoryFiles {
 public:
  static constexpr const char* kPrefix = "memory://";

  /// Some bytes of a file, which lie at `data` unless there is a `read`. That fills `into` from an
  /// offset within the piece, or throws. Any threads may call it at once.
  struct Piece {
    std::uint64_t size = 0;
    const std::uint8_t* data = nullptr;
    std::function<void(std::uint64_t offset, wm::Buffer into)> read = {};
  };

  MemoryFiles();
  /// Adds or replaces a file. The bytes are not copied: keep them as they are until the name is
  /// removed or replaced, and every call and Model that was given them is gone.
  void put(const std::string& name, wm::Bytes bytes);
  /// The same for a file that is these pieces, end to end.
  void put_pieces(const std::string& name, std::vector<Piece> pieces);
  /// Valid until the name is replaced or removed. It refuses a file that was put as pieces.
  [[nodiscard]] std::optional<wm::Bytes> get(const std::string& name) const;
  /// A file, or a folder with all in it.
  void remove(const std::string& name);
  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const;

  struct State;  ///< The library's own.

 private:
  std::shared_ptr<State> state_;
};

struct FileInfo {
  std::string path;
  std::uint64_t size = 0;
  std::string format = {};  ///< The reader that described it, or empty.
  std::string sha256 = {};  ///< In hex, if an archive recorded it.
};

struct Options {
  unsigned threads = 0;      ///< 0: as many as the affinity mask and the cgroup allow.
  std::uint64_t memory = 0;  ///< A cap on buffers. 0: half of what the machine or cgroup has.
  Check check = Check::kFull;
  std::vector<std::string> plugin_dirs = {};
  std::vector<std::string> base = {};  ///< The folders, files or archives of one base model.
  /// Both are called on the calling thread only. To cancel, throw: the exception is passed on.
  std::function<void(const std::string&)> on_note = {};
  std::function<void(const Progress&)> on_progress = {};
  std::optional<MemoryFiles> memory_files = {};
  /// Called on the calling thread for each file that was converted or verified, at the end.
  std::function<void(const FileInfo&)> on_file = {};
  /// A folder of archives. A pack chooses its bases there, and an archive that was packed so
  /// finds them there, or else in its own folder.
  std::string family = {};
};

/// Share `index` of `count`, from 1.
struct Share {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

/// A file or tensor, and what is wrong with it.
struct Failure {
  std::string name;
  std::string cause;
};

/// A tensor, or a file of weights, that an export or a model goes without.
struct Omitted {
  std::string name;  ///< The tensor's; or the file's path, if it is all of the file.
  std::string file;
  std::string cause;
};

struct ConvertRequest {
  std::vector<std::string> inputs = {};  ///< "-" is standard input.
  std::string output = {};               ///< "-" is standard output.
  /// A bundled name or a file. If empty, the one for the output's extension, or else "default".
  std::string recipe = "default";
  std::vector<std::string> settings = {};  ///< Each as PLUGIN.PARAM=VALUE.
  std::vector<std::string> tensors = {};   ///< Globs of the tensors to export.
  std::vector<std::string> exclude = {};   ///< Globs of files, and in an export of tensors too.
  std::optional<Share> part = {};
  std::uint64_t volume_size = 0;
  bool force = false;
  bool allow_damaged = false;
  bool salvage = false;
  bool exact_only = false;  ///< Refuses a recipe that exports tensors, as `weightmill pack` does.
  std::string model = {};   ///< For an export: the file, index or subfolder that is the model.
  std::vector<std::string> include = {};  ///< Globs: only these files.
  std::vector<std::string> rename = {};   ///< For an export, each as FROM=TO.
  std::string stdin_name = {};            ///< What standard input is called in the archive.
  /// Deletes the files that were packed, after a full verify has found that safe.
  bool remove_sources = false;
  /// Keeps modes and times, and as links those links whose targets lie in the input.
  bool preserve = false;
};

struct ConvertResult {
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::uint64_t files = 0;
  std::uint64_t tensors = 0;
  double seconds = 0;
  std::vector<std::string> outputs = {};
  std::vector<Failure> lost = {};  ///< What a salvage could not restore.
  bool exact = false;              ///< The output keeps whole files. An export of tensors does not.
  std::vector<Omitted> omitted = {};
  std::string recipe = {};  ///< The one that ran.
};

ConvertResult convert(const ConvertRequest& request, const Options& options = {});

struct TensorDigest {
  std::string name;
  std::string sha256;  ///< In hex.
};

struct VerifyRequest {
  std::vector<std::string> inputs = {};
  /// Folders, files or archives that together must hold the same files.
  std::vector<std::string> against = {};
  /// Checks these tensors, or with a `part` those in it. Whole files are then checked only if there
  /// is an `against`.
  std::optional<std::vector<TensorDigest>> tensors = {};
  std::vector<std::string> exclude = {};
  std::optional<Share> part = {};
  std::string model = {};                 ///< The file, index or subfolder that has the `tensors`.
  std::vector<std::string> include = {};  ///< Globs of the only files to check.
};

struct VerifyResult {
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
  std::uint64_t digests = 0;  ///< The files that were compared with a recorded SHA-256.
  std::uint64_t tensors = 0;
  double seconds = 0;
  std::vector<Failure> failures = {};  ///< Empty if all is well.
  /// All of `against` was compared and matched, and deleting it would not harm the input.
  bool safe_to_delete = false;
  std::uint64_t excluded = 0;  ///< The files of `against` that `exclude` kept from being compared.
};

/// Throws if the input cannot be opened, and else lists every failure.
VerifyResult verify(const VerifyRequest& request, const Options& options = {});

struct ListRequest {
  std::vector<std::string> inputs = {};
  std::vector<std::string> include = {};
  std::vector<std::string> exclude = {};
};

/// The files of archives and folders, without reading any of them.
std::vector<FileInfo> list_files(const ListRequest& request, const Options& options = {});

struct PartInfo {
  std::string name;
  std::string type;
  std::uint64_t offset = 0;  ///< In its file.
  std::uint64_t size = 0;    ///< As read: row-major, whatever the strides in the file.
};

struct TensorInfo {
  std::string name;
  std::string type;               ///< As recipes match it.
  std::string label;              ///< As its format spells it.
  std::uint32_t block_bytes = 0;  ///< Both are 0 if the type is unknown or has several parts.
  std::uint32_t block_items = 0;
  std::vector<std::uint64_t> shape = {};  ///< Outermost first.
  bool innermost_first = false;           ///< Its format writes the shape in reverse.
  std::string file = {};
  std::vector<PartInfo> parts = {};
  std::uint64_t size = 0;  ///< Of all parts.
};

struct AttributeInfo {
  std::string file;
  std::string key;
  std::string value;
};

struct PluginNeed {
  std::string name;
  std::uint32_t wire_version = 0;  ///< 0 for a reader that named the base's tensors.
  bool installed = false;
};

struct ArchiveInfo {
  std::string path;
  std::string format;
  std::uint64_t size = 0;
  std::optional<Share> volume = {};
  std::vector<PluginNeed> plugins = {};
  std::vector<FileInfo> base = {};       ///< The base model's files that it borrows from.
  std::vector<std::string> family = {};  ///< The archives that hold those, by the names they had.
  std::string missing_base = {};         ///< Describes the base, if none was named or found.
};

/// What to make of the inputs of a Model.
struct ModelChoice {
  std::string model = {};                 ///< The file, index or subfolder that is the model.
  std::vector<std::string> exclude = {};  ///< Globs of files.
  bool allow_damaged = false;             ///< A damaged file is then left out.
};

/// The tensors of archives, folders and model files. Opening reads headers only. Copies share one
/// open model, which any number of threads and forked processes may read at once.
class Model {
 public:
  /// Bytes of a tensor, whose parts count as laid end to end.
  struct Read {
    std::size_t tensor;
    std::uint64_t offset;
    wm::Buffer into;
  };

  static Model open(const std::vector<std::string>& inputs, const Options& options = {});
  static Model open(const std::vector<std::string>& inputs, const Options& options,
                    const ModelChoice& choice);
  /// The same model as the views of a recipe show it. A tensor that a view refuses is left out,
  /// and find() throws the reason.
  [[nodiscard]] Model through(const std::string& recipe,
                              const std::vector<std::string>& settings = {}) const;

  [[nodiscard]] std::vector<ArchiveInfo> archives() const;
  [[nodiscard]] std::vector<FileInfo> files() const;
  [[nodiscard]] std::vector<AttributeInfo> attributes() const;
  [[nodiscard]] std::vector<Omitted> omitted() const;
  [[nodiscard]] std::size_t tensor_count() const;
  [[nodiscard]] TensorInfo tensor(std::size_t index) const;
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  /// Decodes straight into the buffers, on all threads.
  void read(std::span<const Read> reads) const;
  [[nodiscard]] std::vector<std::uint8_t> read(std::string_view name) const;
  /// Bytes of one of files(), by its path.
  void read_file(std::string_view path, std::uint64_t offset, wm::Buffer into) const;
  /// In hex, one for each tensor.
  [[nodiscard]] std::vector<std::string> sha256(std::span<const std::size_t> tensors) const;

 private:
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace weightmill
#pragma GCC visibility pop
