// The plugins and recipes that a run could use.
//
// A library that does not load, or a plugin whose name is taken, fails none of these functions:
// each gives Options::on_note one sentence, and nothing else does.
#pragma once

#include <weightmill/weightmill.hpp>

#include <utility>
#include <variant>

#pragma GCC visibility push(default)
namespace weightmill {

struct ParameterInfo {
  std::string name;
  std::string type;  ///< "integer", "boolean", "text" or "list", as the default is.
  std::variant<std::int64_t, bool, std::string, std::vector<std::string>> default_value;
  std::string help;
  std::optional<std::pair<std::int64_t, std::int64_t>> range = {};  ///< Of an integer, inclusive.
  std::optional<std::vector<std::string>> choices = {};
};

/// What a transform or a codec declares.
struct StepInfo {
  std::uint32_t wire_version = 0;
  std::uint32_t inputs = 0;
  std::uint32_t min_contexts = 0;
  std::uint32_t max_contexts = 0;
  std::vector<std::string> outputs = {};  ///< Empty if it names none.
  std::vector<std::string> types = {};    ///< Those that it is made for. Empty: any.
};

struct PluginInfo {
  std::string name;
  std::vector<std::string> kinds;  ///< Such as {"codec", "wrap"}.
  std::string summary;
  bool bundled = false;
  std::string library = {};  ///< The file that it came from.
  std::vector<ParameterInfo> parameters = {};
  std::optional<StepInfo> step = {};
};

struct RecipeInfo {
  std::string name;
  std::string description;
  std::string writer;
  bool exact = false;  ///< Its output keeps whole files. An export of tensors does not.
  std::string text = {};
};

/// In the order in which they were found.
std::vector<PluginInfo> list_plugins(const Options& options = {});
/// An unknown name is WM_USAGE.
PluginInfo plugin_info(const std::string& name, const Options& options = {});

/// The bundled recipes.
std::vector<RecipeInfo> list_recipes(const Options& options = {});
/// Of a bundled name or a file, which is checked against the plugins.
RecipeInfo recipe_info(const std::string& name, const Options& options = {});

}  // namespace weightmill
#pragma GCC visibility pop
