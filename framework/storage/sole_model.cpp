#include "storage/sole_model.hpp"

#include <set>

#include "base/paths.hpp"

namespace weightmill {
namespace {

class SoleModel : public Output {
 public:
  SoleModel(const Place& folder, const OutputRules& rules)
      : folder_(folder.name()), may_replace_(rules.force) {
    for (const std::string& path : folder.contents()) {
      std::string name = name_of(path);
      if (!name.starts_with('.') && folder.under(name).name() == path) {
        older_.insert(std::move(name));
      }
    }
    output_ = folder.create(Shape::kFolder, rules);
  }

  u64 prepare(const Outlook& outlook) override { return output_->prepare(outlook); }

  void create(const wm::File& file) override {
    output_->create(file);
    const std::string path(file.path);
    older_.erase(path);
    extensions_.insert(extension_of(path));
    if (!may_replace_) refuse_rivals();
  }

  void commit() override {
    refuse_rivals();
    output_->commit();
  }

 private:
  static std::string extension_of(const std::string& name) {
    return name.substr(name.rfind('.') + 1);
  }

  void store(u64 file, u64 offset, Bytes bytes) override { output_->write_at(file, offset, bytes); }

  void refuse_rivals() const {
    for (const std::string& name : older_) {
      if (!extensions_.contains(extension_of(name))) continue;
      fail(WM_USAGE, quote(folder_), " already has ", quote(name),
           ", which a loader could take for a part of the new model; write to a new folder");
    }
  }

  std::string folder_;
  bool may_replace_;
  std::set<std::string> older_;  // Those that no new file replaces.
  std::set<std::string> extensions_;
  std::unique_ptr<Output> output_;
};

}  // namespace

std::unique_ptr<Output> create_sole_model(const Place& folder, const OutputRules& rules) {
  return std::make_unique<SoleModel>(folder, rules);
}

}  // namespace weightmill
