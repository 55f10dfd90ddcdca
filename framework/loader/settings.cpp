#include "loader/settings.hpp"

#include <algorithm>
#include <charconv>

namespace weightmill {
namespace {

std::int64_t checked_integer(const wm_param& param, const Value& value) {
  std::optional<std::int64_t> number;
  if (const auto* given = std::get_if<std::int64_t>(&value)) number = *given;
  if (const auto* text = std::get_if<std::string>(&value)) {
    std::int64_t parsed = 0;
    const char* end = text->data() + text->size();
    const auto result = std::from_chars(text->data(), end, parsed);
    if (result.ec == std::errc() && result.ptr == end) number = parsed;
  }
  if (!number || *number < param.minimum || *number > param.maximum) {
    fail(WM_USAGE, "it takes an integer from ", param.minimum, " to ", param.maximum,
         number ? cat(", not ", *number) : "");
  }
  return *number;
}

bool checked_flag(const Value& value) {
  if (const auto* given = std::get_if<bool>(&value)) return *given;
  const auto* text = std::get_if<std::string>(&value);
  const std::string word = text != nullptr ? lower_case(*text) : "";
  if (word != "true" && word != "false") fail(WM_USAGE, "it takes true or false");
  return word == "true";
}

std::string checked_text(const wm_param& param, const Value& value) {
  std::string text;
  if (const auto* given = std::get_if<std::string>(&value)) {
    text = *given;
  } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
    text = cat(*number);
  } else {
    fail(WM_USAGE, "it takes text");
  }
  if (param.choices == nullptr) return text;
  const Names choices = split(param.choices, ',');
  for (const std::string& choice : choices) {
    if (lower_case(choice) == lower_case(text)) return choice;
  }
  fail(WM_USAGE, "it takes one of ", join(choices), ", not ", quote(text));
}

Value checked_value(const wm_param& param, const Value& value) {
  if (param.kind == WM_PARAM_INT) return checked_integer(param, value);
  if (param.kind == WM_PARAM_BOOL) return checked_flag(value);
  if (param.kind == WM_PARAM_TEXT) return checked_text(param, value);
  if (const auto* text = std::get_if<std::string>(&value)) return Names{*text};
  if (!std::holds_alternative<Names>(value)) fail(WM_USAGE, "it takes a list of text");
  return value;
}

}  // namespace

/// The values, and the same in the ABI's form. Never changed once built.
struct Settings::State {
  State(const Plugin& plugin, std::vector<Value> given)
      : values(std::move(given)), lists(values.size()), raw(values.size()) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      raw[i] = {sizeof(wm_value), 0, plugin.params[i].name, 0, "", nullptr};
      if (const auto* number = std::get_if<std::int64_t>(&values[i])) raw[i].integer = *number;
      if (const auto* flag = std::get_if<bool>(&values[i])) raw[i].integer = *flag ? 1 : 0;
      if (const auto* text = std::get_if<std::string>(&values[i])) raw[i].text = text->c_str();
      if (const auto* list = std::get_if<Names>(&values[i])) {
        for (const std::string& item : *list) lists[i].push_back(item.c_str());
        raw[i].list = lists[i].data();
        raw[i].list_size = static_cast<std::uint32_t>(lists[i].size());
      }
      pointers.push_back(&raw[i]);
    }
  }

  std::vector<Value> values;
  std::vector<std::vector<const char*>> lists;
  std::vector<wm_value> raw;
  std::vector<const wm_value*> pointers;
};

Value default_value(const wm_param& param) {
  if (param.kind == WM_PARAM_INT) return param.integer;
  if (param.kind == WM_PARAM_BOOL) return param.integer != 0;
  if (param.kind == WM_PARAM_TEXT) return std::string(param.text);
  return Names{};
}

Settings::Settings(const Plugin& plugin) : plugin_(&plugin) {
  std::vector<Value> values;
  for (const wm_param& param : plugin.params) values.push_back(default_value(param));
  state_ = std::make_shared<State>(plugin, std::move(values));
}

void Settings::set(std::string_view name, const Value& value) {
  Names valid;
  for (const wm_param& param : plugin_->params) valid.emplace_back(param.name);
  const auto index = std::size_t(std::find(valid.begin(), valid.end(), name) - valid.begin());
  if (index == valid.size())
    fail(WM_USAGE, unknown_name(plugin_->name + " parameter", name, valid));

  std::vector<Value> values = state_->values;
  values[index] = at([&] { return cat(plugin_->name, '.', name); },
                     [&] { return checked_value(plugin_->params[index], value); });
  state_ = std::make_shared<State>(*plugin_, std::move(values));
}

const std::vector<Value>& Settings::values() const { return state_->values; }
std::span<const wm_value* const> Settings::for_plugin() const { return state_->pointers; }

}  // namespace weightmill
