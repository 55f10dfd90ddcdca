// A storage plugin, as a storage.
#pragma once

#include "storage/remote/remote_file.hpp"
#include "storage/remote/url_names.hpp"
#include "storage/storage.hpp"

namespace weightmill {

/// It asks the plugin once about each name, so a name stands for one version for as long as the
/// host lives or until that writes.
class RemoteStorage final : public Storage {
 public:
  /// Both must outlive it. The plugin is not called until a name is looked up.
  RemoteStorage(const Plugin& plugin, Resources& resources);

  [[nodiscard]] Place place_of(const std::string& url) const {
    return {*this, names_.name_for(url)};
  }

  [[nodiscard]] Presence presence(const std::string& name) const override;
  [[nodiscard]] bool may_hold(Presence kind) const override;
  [[nodiscard]] Opened open(const std::string& name, const Poll& poll) const override;
  [[nodiscard]] std::vector<Listed> list(const std::string& name, const Skip& skip) const override;
  [[nodiscard]] Names contents(const std::string& name) const override;

  [[nodiscard]] std::unique_ptr<Output> create(const std::string& name, Shape shape,
                                               const OutputRules& rules) const override;
  void check_replaceable(const std::string& name, const OutputRules& rules) const override;

  [[nodiscard]] std::string under(const std::string& name, std::string_view path) const override {
    return names_.under(name, path);
  }
  [[nodiscard]] std::string beside(const std::string& name, std::string_view path) const override {
    return names_.beside(name, path);
  }
  [[nodiscard]] std::string own_name(const std::string& name) const override;
  [[nodiscard]] bool is_within(const std::string& name, const std::string& other) const override {
    return is_at_or_under(name + '/', other);
  }

 private:
  struct Known {
    std::optional<wm::Entry> entry;
    std::string why_absent = {};
    std::shared_ptr<RemoteFile> file = {};
  };
  struct State {
    std::mutex mutex;
    SharedSession session;
    std::map<std::string, Known> known;
  };

  [[nodiscard]] SharedSession session(const std::string& name) const;
  [[nodiscard]] Address address_of(const std::string& name) const {
    return {names_.url_of(name), name};
  }
  [[nodiscard]] Known find(const std::string& name) const;
  /// If another thread was first, its answer stands.
  Known remember(const std::string& name, Known known) const;
  /// Sorted by path. The only folders are empty ones.
  [[nodiscard]] std::vector<wm::Entry> entries_under(const std::string& name) const;
  void require_writable(const std::string& name) const;

  const Plugin& plugin_;
  Resources& resources_;
  UrlNames names_;
  PerProcess<State> state_;
};

}  // namespace weightmill
