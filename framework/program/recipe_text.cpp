#include "program/recipe_text.hpp"

namespace weightmill {
namespace {

std::string toml_of(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : valid_utf8(text)) {
    const auto code = static_cast<unsigned char>(c);
    const bool is_special = code < ' ' || c == '"' || c == '\\' || c == '\x7f';
    quoted += is_special ? "\\u00" + hex({&code, 1}) : std::string(1, c);
  }
  return quoted + '"';
}

std::string toml_of(Names list) {
  for (std::string& item : list) item = toml_of(item);
  return cat('[', join(list), ']');
}

std::string toml_of(std::int64_t number) { return cat(number); }
std::string toml_of(bool flag) { return flag ? "true" : "false"; }

std::string table_of(const Names& entries) { return cat("{ ", join(entries), " }"); }

void add_list(Names& entries, const char* key, const Names& list) {
  if (list.empty()) return;
  entries.push_back(cat(key, " = ", list.size() == 1 ? toml_of(list[0]) : toml_of(list)));
}

Names changed_parameters(const Settings& settings, const char* equals) {
  Names entries;
  for (std::size_t i = 0; i < settings.values().size(); ++i) {
    const wm_param& param = settings.plugin().params[i];
    const Value& value = settings.values()[i];
    if (value == default_value(param)) continue;
    entries.push_back(
        cat(param.name, equals, std::visit([](const auto& one) { return toml_of(one); }, value)));
  }
  return entries;
}

Names entries_of(const Settings& settings, const char* key) {
  Names entries{cat(key, " = ", toml_of(settings.plugin().name))};
  const Names with = changed_parameters(settings, " = ");
  if (!with.empty()) entries.push_back("with = " + table_of(with));
  return entries;
}

std::string match_line(const Rule& rule) {
  Names match;
  add_list(match, "type", rule.match.types);
  add_list(match, "tensor", rule.match.tensors);
  add_list(match, "file", rule.match.files);
  if (rule.match.min_size != 0) match.push_back(cat("min_size = ", rule.match.min_size));
  if (rule.match.max_size != UINT64_MAX) match.push_back(cat("max_size = ", rule.match.max_size));
  return match.empty() ? "" : cat("match = ", table_of(match), '\n');
}

std::string rule_toml(const Rule& rule) {
  std::string text =
      cat("\n[[rule]]  # ", printable(rule.origin), '\n', match_line(rule),
          rule.trial ? "trial = true\n" : "",
          rule.forecast != 0 ? cat("forecast = ", rule.forecast, '\n') : "", "steps = [");
  for (const Step& step : rule.steps) {
    Names entries = entries_of(step.settings, "use");
    add_list(entries, "in", step.in);
    add_list(entries, "each", step.each);
    add_list(entries, "context", step.context);
    text += cat("\n  ", table_of(entries), ',');
  }
  return text + (rule.steps.empty() ? "]\n" : "\n]\n");
}

}  // namespace

std::string recipe_toml(const Recipe& recipe) {
  std::string text =
      cat("recipe = 1\ndescription = ", toml_of(recipe.description),
          "\nchunk_size = ", recipe.chunk_size, "\ndedup = ", toml_of(recipe.dedup), '\n');
  if (recipe.pattern_chunk_size < recipe.chunk_size)
    text += cat("pattern_chunk_size = ", recipe.pattern_chunk_size, '\n');
  if (recipe.window != 0) text += cat("window = ", recipe.window, '\n');
  if (recipe.depth != 0 || recipe.window != 0 || !recipe.relations.empty())
    text += cat("depth = ", recipe.depth, '\n');
  for (const Rule& rule : recipe.rules) text += rule_toml(rule);
  for (const Rule& relation : recipe.relations) {
    text += cat("\n[[relation]]\n", match_line(relation),
                join(entries_of(relation.steps.front().settings, "use"), "\n"), '\n');
  }
  Names output = entries_of(*recipe.writer, "writer");
  if (recipe.wrap) output.push_back("wrap = " + table_of(entries_of(*recipe.wrap, "use")));
  return cat(text, "\n[output]\n", join(output, "\n"), '\n');
}

std::string describe(const Settings& settings) {
  const Names with = changed_parameters(settings, "=");
  return with.empty() ? settings.plugin().name : cat(settings.plugin().name, '(', join(with), ')');
}

std::string describe(const Program& program) {
  Names steps;
  for (const Step& step : program) {
    steps.push_back(cat(describe(step.settings), step.in.empty() ? "" : " on ", join(step.in, "+"),
                        step.each.empty() ? "" : " on each ", join(step.each, ",")));
  }
  return steps.empty() ? "stored" : join(steps, " -> ");
}

}  // namespace weightmill
