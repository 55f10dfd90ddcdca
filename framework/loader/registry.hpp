// All the plugins that a run can use.
#pragma once

#include <deque>

#include "base/text.hpp"
#include "loader/plugin.hpp"

namespace weightmill {

/// The folders of this installation, found from where its code was loaded.
std::string bundled_plugin_folder();
std::string bundled_recipe_folder();

class Registry {
 public:
  /// Loads from `folders`, then WEIGHTMILL_PLUGIN_PATH, then the installation. Of two plugins with
  /// one name the first wins, so that a name bundled later cannot break a user's plugin.
  static Registry load(const Names& folders);

  void add(std::vector<Plugin> plugins);

  [[nodiscard]] const std::deque<Plugin>& all() const { return plugins_; }
  [[nodiscard]] const Plugin* find(std::string_view name, Role role) const;
  /// For a name that the user wrote: fails with the nearest valid one.
  [[nodiscard]] const Plugin& require(std::string_view name, Role role) const;
  /// For a step that an archive names: fails with the search path.
  [[nodiscard]] const Plugin& require_decoder(std::string_view name, u64 wire_version) const;

  /// Libraries that did not load and names that were taken, a sentence each.
  [[nodiscard]] const Names& problems() const { return problems_; }

 private:
  void load_folder(const std::string& folder, bool bundled);

  std::deque<Plugin> plugins_;
  Names folders_;
  Names libraries_;
  Names problems_;
};

}  // namespace weightmill
