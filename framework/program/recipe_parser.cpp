// From TOML to a Recipe.
#include <toml++/toml.h>

#include <algorithm>

#include "base/limits.hpp"
#include "program/recipe.hpp"

namespace weightmill {
namespace {

constexpr std::int64_t kRecipeVersion = 1;

/// toml++ recurses once for each piece of a dotted key, without a limit of its own.
void check_key_depth(std::string_view text, const std::string& origin) {
  constexpr std::ptrdiff_t kMostDots = 256;
  u64 number = 1;
  for (const std::string& line : split(text, '\n')) {
    if (std::count(line.begin(), line.end(), '.') > kMostDots) {
      fail(WM_USAGE, printable(origin), ':', number, ": the line is past the limit of ", kMostDots,
           " dots");
    }
    ++number;
  }
}

class RecipeParser {
 public:
  RecipeParser(const std::string& origin, const Registry& registry)
      : origin_(printable(origin)), registry_(registry) {}

  void parse(const toml::table& root, Recipe& recipe) const {
    allow_keys(root, {"recipe", "description", "extensions", "chunk_size", "pattern_chunk_size",
                      "dedup", "depth", "window", "view", "rule", "relation", "output"});
    const toml::node& version = required(root, "recipe", "start the file with: recipe = 1");
    if (!version.is_integer())
      refuse(version, "recipe takes a number without quotes, as in: recipe = 1");
    if (version.value_exact<std::int64_t>() != kRecipeVersion) {
      refuse(version, cat("this weightmill reads recipe = ", kRecipeVersion));
    }
    if (const auto* node = root.get("description")) recipe.description = text(*node);
    recipe.extensions = extensions(root);
    if (const auto* node = root.get("dedup")) recipe.dedup = flag(*node);
    read_chunk_size(root, "chunk_size", recipe.chunk_size);
    read_chunk_size(root, "pattern_chunk_size", recipe.pattern_chunk_size);
    for (const toml::table* view : tables(root.get("view"))) {
      allow_keys(*view, {"use", "with"});
      recipe.views.push_back(settings(*view, "use", Role::kView));
    }
    for (const toml::table* rule : tables(root.get("rule")))
      recipe.rules.push_back(read_rule(*rule));
    if (const auto* node = root.get("window")) {
      recipe.window = size(*node);
      if (recipe.window > limits::kChunkBytes) {
        refuse(*node, cat("window goes up to ", limits::kChunkBytes / kMiB, 'M'));
      }
    }
    if (const auto* node = root.get("pattern_chunk_size"); node != nullptr && recipe.window == 0) {
      refuse(*node, "pattern_chunk_size needs a window");
    }
    read_relations(root, recipe);

    const toml::table& output = table(required(root, "output", "add an [output] with a writer"));
    allow_keys(output, {"writer", "with", "wrap"});
    recipe.writer = settings(output, "writer", Role::kWriter);
    if (const auto* wrap = output.get("wrap"); wrap != nullptr && wrap->is_string()) {
      recipe.wrap.emplace(plugin(*wrap, Role::kWrap));
    } else if (wrap != nullptr) {
      allow_keys(table(*wrap), {"use", "with"});
      recipe.wrap = settings(table(*wrap), "use", Role::kWrap);
    }
    at([&] { return place(output); }, [&] { check_writer_fits(recipe); });
  }

  [[nodiscard]] Names extensions(const toml::table& root) const {
    Names found = names(root.get("extensions"));
    for (std::string& extension : found) {
      if (!extension.starts_with('.'))
        refuse(*root.get("extensions"), "an extension starts with a dot");
      extension = lower_case(extension);
    }
    return found;
  }

 private:
  void read_chunk_size(const toml::table& root, const char* key, u64& into) const {
    const toml::node* node = root.get(key);
    if (node == nullptr) return;
    into = size(*node);
    if (into < limits::kMinChunkBytes || into > limits::kChunkBytes) {
      refuse(*node, cat(key, " goes from ", limits::kMinChunkBytes / kKiB, "K to ",
                        limits::kChunkBytes / kMiB, 'M'));
    }
  }

  void read_relations(const toml::table& root, Recipe& recipe) const {
    for (const toml::table* source : tables(root.get("relation"))) {
      allow_keys(*source, {"use", "with", "match"});
      const Step step{
          settings(*source, "use", Role::kRelation), {}, {}, {kAllLoans}, place(*source)};
      recipe.relations.push_back({read_match(*source), {step}, true, place(*source)});
    }
    recipe.depth = recipe.relations.empty() && recipe.window == 0 ? 0 : kUsualDepth;
    const toml::node* node = root.get("depth");
    if (node == nullptr) return;
    const std::int64_t depth = node->value_exact<std::int64_t>().value_or(-1);
    if (depth < 0 || static_cast<u64>(depth) > limits::kReferenceDepth) {
      refuse(*node, cat("depth takes a number from 0 to ", limits::kReferenceDepth));
    }
    recipe.depth = static_cast<u64>(depth);
  }

  [[nodiscard]] Match read_match(const toml::table& source) const {
    const toml::node* node = source.get("match");
    if (node == nullptr) return {};
    const toml::table& given = table(*node);
    allow_keys(given, {"type", "tensor", "file", "min_size", "max_size"});
    Match match{{}, names(given.get("tensor")), names(given.get("file"))};
    for (const auto& type : names(given.get("type"))) match.types.push_back(lower_case(type));
    if (const auto* least = given.get("min_size")) match.min_size = size(*least);
    if (const auto* most = given.get("max_size")) match.max_size = size(*most);
    return match;
  }

  [[nodiscard]] Rule read_rule(const toml::table& source) const {
    allow_keys(source, {"match", "steps", "trial", "forecast"});
    Rule rule;
    rule.origin = place(source);
    if (const auto* node = source.get("trial")) rule.trial = flag(*node);
    if (const auto* node = source.get("forecast")) {
      rule.forecast = node->value_exact<std::int64_t>().value_or(0);
      if (!rule.trial) refuse(*node, "only a rule with trial = true takes a forecast");
      if (rule.forecast < 1 || rule.forecast > 99)
        refuse(*node, "forecast takes a percentage from 1 to 99");
    }
    rule.match = read_match(source);
    const toml::node& steps = required(source, "steps", "steps = [] stores the bytes as they are");
    for (const toml::table* step : tables(&steps)) rule.steps.push_back(read_step(*step));
    if (rule.steps.size() > limits::kSteps) {
      refuse(steps, cat("the rule is past the limit of ", limits::kSteps, " steps"));
    }
    return rule;
  }

  [[nodiscard]] Step read_step(const toml::table& source) const {
    allow_keys(source, {"use", "with", "in", "each", "context"});
    Step step{settings(source, "use", Role::kStep), names(source.get("in")),
              names(source.get("each")), names(source.get("context")), place(source)};
    const wm_step& declared = *step.settings.plugin().step;
    const std::string name = quote(step.settings.plugin().name);
    if (!step.in.empty() && !step.each.empty()) refuse(source, "give 'in' or 'each', not both");
    const u64 inputs = step.each.empty() ? step.in.size() : 1;
    if (inputs != 0 && inputs != declared.input_count) {
      refuse(source, cat(name, " takes ", counted(declared.input_count, "input")));
    }
    if (step.context.size() < declared.min_contexts ||
        step.context.size() > declared.max_contexts) {
      refuse(source, cat(name, " takes from ", declared.min_contexts, " to ",
                         counted(declared.max_contexts, "context stream")));
    }
    Names used = step.in;
    used.insert(used.end(), step.context.begin(), step.context.end());
    std::sort(used.begin(), used.end());
    if (const auto twice = std::adjacent_find(used.begin(), used.end()); twice != used.end()) {
      refuse(source, cat("the step names the stream ", quote(*twice), " twice"));
    }
    return step;
  }

  [[nodiscard]] const Plugin& plugin(const toml::node& name, Role role) const {
    const std::string wanted = text(name);
    return at([&] { return place(name); },
              [&]() -> const Plugin& { return registry_.require(wanted, role); });
  }

  [[nodiscard]] Settings settings(const toml::table& source, const char* key, Role role) const {
    Settings result(plugin(required(source, key, "it names the plugin"), role));
    if (const auto* with = source.get("with")) {
      for (const auto& entry : table(*with)) {
        const Value given = value(entry.second);
        at([&] { return place(entry.second); }, [&] { result.set(entry.first.str(), given); });
      }
    }
    return result;
  }

  [[nodiscard]] Value value(const toml::node& node) const {
    if (node.is_integer()) return node.as_integer()->get();
    if (node.is_boolean()) return flag(node);
    if (node.is_string()) return text(node);
    if (!node.is_array()) refuse(node, "expected an integer, true, false, text or a list of text");
    return node.as_array()->empty() ? Names() : names(&node);
  }

  [[nodiscard]] std::string text(const toml::node& node) const {
    if (!node.is_string()) refuse(node, "expected text in quotes");
    return node.as_string()->get();
  }

  [[nodiscard]] bool flag(const toml::node& node) const {
    if (!node.is_boolean()) refuse(node, "expected true or false");
    return node.as_boolean()->get();
  }

  [[nodiscard]] u64 size(const toml::node& node) const {
    const std::string written = node.is_integer() ? cat(node.as_integer()->get()) : text(node);
    return at([&] { return place(node); }, [&] { return parse_size(written); });
  }

  /// One name or a list of them.
  [[nodiscard]] Names names(const toml::node* node) const {
    if (node == nullptr) return {};
    if (!node->is_array()) return {text(*node)};
    Names list;
    for (const toml::node& item : *node->as_array()) list.push_back(text(item));
    if (list.empty()) refuse(*node, "the list is empty");
    return list;
  }

  [[nodiscard]] const toml::table& table(const toml::node& node) const {
    if (!node.is_table()) refuse(node, "expected a table, such as { key = value }");
    return *node.as_table();
  }

  [[nodiscard]] std::vector<const toml::table*> tables(const toml::node* node) const {
    std::vector<const toml::table*> list;
    if (node == nullptr) return list;
    if (!node->is_array()) refuse(*node, "expected a list of tables: [[name]] or [{ ... }]");
    for (const toml::node& item : *node->as_array()) list.push_back(&table(item));
    return list;
  }

  const toml::node& required(const toml::table& source, const char* key, const char* hint) const {
    const toml::node* node = source.get(key);
    if (node == nullptr) refuse(source, cat("the key '", key, "' is missing; ", hint));
    return *node;
  }

  void allow_keys(const toml::table& source, const Names& keys) const {
    for (const auto& entry : source) {
      if (std::find(keys.begin(), keys.end(), entry.first.str()) != keys.end()) continue;
      refuse(entry.second, unknown_name("key", entry.first.str(), keys));
    }
  }

  [[nodiscard]] std::string place(const toml::node& node) const {
    return cat(origin_, ':', std::max<u64>(node.source().begin.line, 1));
  }

  [[noreturn]] void refuse(const toml::node& node, const std::string& sentence) const {
    fail(WM_USAGE, place(node), ": ", sentence);
  }

  std::string origin_;
  const Registry& registry_;
};

toml::table parse_toml(const std::string& text, const std::string& origin) {
  check_key_depth(text, origin);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(WM_USAGE, printable(origin), ':', error.source().begin.line, ": ",
         printable(error.description()));
  }
}

}  // namespace

Names parse_extensions(const std::string& text, const std::string& origin) {
  return RecipeParser(origin, Registry()).extensions(parse_toml(text, origin));
}

Recipe parse_recipe(std::string text, const std::string& origin, const Registry& registry) {
  Recipe recipe;
  recipe.name = origin;
  recipe.text = std::move(text);
  RecipeParser(origin, registry).parse(parse_toml(recipe.text, origin), recipe);
  return recipe;
}

}  // namespace weightmill
