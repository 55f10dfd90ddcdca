// An output of one file.
#include "storage/disk/new_file.hpp"
#include "storage/disk/outputs.hpp"
#include "storage/disk/source.hpp"
#include "storage/disk/staging.hpp"

namespace weightmill {
namespace {

class FileOutput final : public Output {
 public:
  FileOutput(const std::string& path, const OutputRules& rules)
      : replaces_(rules.force),
        staging_(parent_of(path), name_of(path), path, Shape::kFile, rules),
        queue_(parent_of(path)),
        file_(std::make_shared<NewFile>(
            staging_.path(), rules.successor_of.empty() ? path : rules.successor_of, 0, queue_)) {
    staging_.hold(file_->file().duplicate());
  }

  u64 prepare(const Outlook& outlook) override {
    const u64 memory = queue_.prepare(outlook);
    file_->prepare(std::nullopt);
    return memory;
  }

  [[nodiscard]] bool takes_any_order() const override { return queue_.takes_any_order(); }

  void commit() override {
    file_->finish();
    queue_.drain();
    staging_.publish(replaces_);
  }

 private:
  void store(u64 /*file*/, u64 offset, Bytes bytes) override { file_->write_at(offset, bytes); }

  bool replaces_;
  Staging staging_;
  DiskQueue queue_;
  std::shared_ptr<NewFile> file_;
};

}  // namespace

void check_file_replaceable(const std::string& path, const OutputRules& rules) {
  if (!link_status_of(path)) return;
  const std::optional<Status> status = status_of(path);
  if (status && rules.is_input(DiskSource(File(path, Open::kHold)))) fail_is_input(path);
  if (status && status->is(Status::Kind::kFolder))
    fail(WM_USAGE, "the output ", quote(path), " is a folder");
  if (status && !status->is(Status::Kind::kFile)) {
    fail(WM_USAGE, "the output ", quote(path), " is no ordinary file; will not replace it");
  }
  if (!rules.force) fail_exists(path);
}

std::unique_ptr<Output> open_file_output(const std::string& path, const OutputRules& rules) {
  if (path.ends_with('/')) fail(WM_USAGE, "the output ", quote(path), " must name a file");
  check_file_replaceable(path, rules);
  make_synced_folders(parent_of(path));
  return std::make_unique<FileOutput>(path, rules);
}

}  // namespace weightmill
