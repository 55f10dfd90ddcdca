// Values for a plugin's declared parameters.
#pragma once

#include <memory>
#include <variant>

#include "base/text.hpp"
#include "loader/plugin.hpp"

namespace weightmill {

using Value = std::variant<std::int64_t, bool, std::string, Names>;

/// A plugin with a checked value for each of its parameters. Copies are cheap.
class Settings {
 public:
  /// Starts from the declared defaults.
  explicit Settings(const Plugin& plugin);

  /// Text is read as the parameter's kind, so "3" sets an integer.
  void set(std::string_view name, const Value& value);

  [[nodiscard]] const Plugin& plugin() const { return *plugin_; }
  /// In the order of plugin().params.
  [[nodiscard]] const std::vector<Value>& values() const;
  [[nodiscard]] std::span<const wm_value* const> for_plugin() const;

 private:
  struct State;

  const Plugin* plugin_;
  std::shared_ptr<const State> state_;
};

Value default_value(const wm_param& param);

}  // namespace weightmill
