// A recipe, checked against the loaded plugins. docs/recipes.md gives the language.
#pragma once

#include "program/host.hpp"
#include "program/program.hpp"

namespace weightmill {

/// An empty list matches everything.
struct Match {
  Names types;  ///< In lower case.
  Names tensors;
  Names files;
  u64 min_size = 0;
  u64 max_size = UINT64_MAX;
};

struct Rule {
  Match match;
  Program steps;
  bool trial = false;  ///< Runs beside the rule that wins, and the smaller record is stored.
  std::string origin;
  /// A trial with this runs only where a sample forecasts that it saves so many percent.
  u64 forecast = 0;
};

/// The depth of a recipe that has relations or a window, and states none.
inline constexpr u64 kUsualDepth = 4;

struct Recipe {
  std::string name;  ///< As the user gave it.
  std::string text;
  bool bundled = false;
  std::string description;
  Names extensions;  ///< In lower case. A bundled recipe is the one for outputs that end so.
  u64 chunk_size = 2 * kMiB;
  /// For tensors that show a pattern, where it is less than `chunk_size`. It needs a window.
  u64 pattern_chunk_size = UINT64_MAX;
  bool dedup = false;
  /// How many references a read may follow, one behind another. With 0, none are sought.
  u64 depth = 0;
  /// How far back repeats of earlier chunks are sought. With 0, none are.
  u64 window = 0;
  std::vector<Settings> views;
  std::vector<Rule> rules;
  std::vector<Rule> relations;     ///< Each has one step, whose plugin is a relation.
  std::optional<Settings> writer;  ///< Always set in a loaded recipe.
  std::optional<Settings> wrap;

  [[nodiscard]] const wm_writer& writer_table() const { return *writer->plugin().writer; }
  /// Whether its output keeps whole files, as an export of tensors does not.
  [[nodiscard]] bool is_exact() const { return writer_table().needs != WM_NEEDS_TENSORS; }
  /// Every use of a plugin, in order.
  std::vector<Settings*> uses();
};

Names bundled_recipe_names();
/// The bundled recipe for the extension of an output's name, or else "default".
std::string recipe_for_name(const std::string& output);
/// The extensions of a recipe's text, whatever plugins are installed.
Names parse_extensions(const std::string& text, const std::string& origin);
/// `name` is a bundled name or a file.
Recipe load_recipe(const std::string& name, const Host& host);
/// `origin` names the text in messages.
Recipe parse_recipe(std::string text, const std::string& origin, const Registry& registry);

/// Applies PLUGIN.PARAM=VALUE to every use of that plugin.
void apply_setting(Recipe& recipe, const std::string& setting, const Registry& registry);

/// Fails if the writer would pass over the recipe's views or rules.
void check_writer_fits(const Recipe& recipe);

}  // namespace weightmill
