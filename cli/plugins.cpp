#include <weightmill/listing.hpp>

#include <algorithm>

#include <weightmill/conformance.hpp>
#include "command.hpp"
#include "table.hpp"

namespace weightmill::cli {
namespace {

Json default_json(const ParameterInfo& param) {
  return std::visit([](const auto& value) { return Json(value); }, param.default_value);
}

Json param_json(const ParameterInfo& param) {
  Json row{{"name", param.name},
           {"type", param.type},
           {"default", default_json(param)},
           {"help", param.help}};
  if (param.range) row["range"] = {param.range->first, param.range->second};
  if (param.choices) row["choices"] = *param.choices;
  return row;
}

Json plugin_json(const PluginInfo& plugin) {
  Json row{{"name", plugin.name},
           {"kinds", plugin.kinds},
           {"summary", plugin.summary},
           {"bundled", plugin.bundled},
           {"library", valid_utf8(plugin.library)},
           {"parameters", Json::array()}};
  for (const ParameterInfo& param : plugin.parameters)
    row["parameters"].push_back(param_json(param));
  if (const auto& step = plugin.step) {
    row["wire_version"] = step->wire_version;
    row["inputs"] = step->inputs;
    row["contexts"] = {step->min_contexts, step->max_contexts};
    row["outputs"] = step->outputs;
    row["types"] = step->types;
  }
  return row;
}

std::string plugin_text(const PluginInfo& plugin) {
  Table facts({plugin.name, plugin.summary});
  facts.add({"  kind", join(plugin.kinds)});
  facts.add({"  library", plugin.library + (plugin.bundled ? " (bundled)" : "")});
  if (const auto& step = plugin.step) {
    const bool is_codec = std::ranges::count(plugin.kinds, "codec") != 0;
    facts.add({"  wire version", cat(step->wire_version)});
    facts.add({"  input streams", cat(step->inputs)});
    if (step->max_contexts != 0)
      facts.add({"  context streams", cat(step->min_contexts, " to ", step->max_contexts)});
    facts.add({"  output streams", !step->outputs.empty() ? join(step->outputs)
                                   : is_codec             ? "stored as they are"
                                                          : "one, under the input's name"});
    facts.add({"  made for", step->types.empty() ? "any type" : join(step->types)});
  }
  Table params({"parameter", "values", "default", "meaning"});
  for (const ParameterInfo& param : plugin.parameters) {
    params.add({param.name,
                param.range     ? cat(param.range->first, " to ", param.range->second)
                : param.choices ? join(*param.choices)
                                : param.type,
                default_json(param).dump(-1, ' ', false, Json::error_handler_t::replace),
                param.help});
  }
  return facts.text() + (plugin.parameters.empty() ? "" : '\n' + params.text());
}

const char* result_of(const PluginVerdict& verdict) {
  return !verdict.cause.empty() ? "failed" : verdict.cases == 0 ? "unchecked" : "passed";
}

Json verdict_json(const PluginVerdict& verdict) {
  Json row{{"plugin", verdict.plugin},     {"kind", verdict.kind},
           {"result", result_of(verdict)}, {"cases", verdict.cases},
           {"accepted", verdict.accepted}, {"notes", verdict.notes}};
  if (!verdict.cause.empty()) {
    row["case"] = valid_utf8(verdict.failed_case);
    row["cause"] = valid_utf8(verdict.cause);
  }
  return row;
}

std::string verdicts_text(const std::vector<PluginVerdict>& verdicts) {
  Table table({"plugin", "kind", "result", ">cases", ">accepted"});
  std::string details;
  for (const PluginVerdict& verdict : verdicts) {
    table.add({verdict.plugin, verdict.kind, result_of(verdict), cat(verdict.cases),
               cat(verdict.accepted)});
    const std::string who = cat(verdict.plugin, " (", verdict.kind, "): ");
    for (const std::string& note : verdict.notes) details += cat(who, printable(note), '\n');
    if (verdict.cause.empty()) continue;
    details +=
        cat(who, printable(verdict.cause), "\n  case: ", printable(verdict.failed_case), '\n');
  }
  return table.text() + (details.empty() ? "" : '\n' + details);
}

int run_check(const Arguments& arguments, Console& console) {
  const Names& words = arguments.positional;
  if (words.size() < 2) fail(WM_USAGE, "name the library to check, such as build/mine.so");
  const std::vector<PluginVerdict> verdicts =
      check_plugins({.library = words[1],
                     .plugins = {words.begin() + 2, words.end()},
                     .settings = arguments.list("set"),
                     .samples = arguments.list("sample"),
                     .timeout_seconds = arguments.has("timeout") ? arguments.count("timeout") : 30,
                     .poll = Console::throw_if_signalled});
  bool ok = true;
  Json rows = Json::array();
  for (const PluginVerdict& verdict : verdicts) {
    ok = ok && verdict.cause.empty();
    rows.push_back(verdict_json(verdict));
  }
  arguments.has("json")
      ? console.print_json({{"library", valid_utf8(words[1])}, {"ok", ok}, {"checks", rows}})
      : console.print(verdicts_text(verdicts));
  return ok ? 0 : 1;
}

int run_plugins(const Arguments& arguments, Console& console) {
  if (!arguments.positional.empty() && arguments.positional.front() == "check") {
    return run_check(arguments, console);
  }
  for (const char* flag : {"set", "sample", "timeout"}) {
    if (arguments.has(flag)) fail(WM_USAGE, "--", flag, " is for 'plugins check'");
  }
  if (arguments.positional.size() > 1) fail(WM_USAGE, "name one plugin, or none");
  int status = 0;
  const Options options{.plugin_dirs = arguments.list("plugin-dir"),
                        .on_note = [&](const std::string& problem) {
                          console.error(problem);
                          status = exit_status_of(WM_ENVIRONMENT);
                        }};
  if (!arguments.positional.empty()) {
    const PluginInfo plugin = plugin_info(arguments.positional.front(), options);
    arguments.has("json") ? console.print_json(plugin_json(plugin))
                          : console.print(plugin_text(plugin));
  } else {
    Table table({"plugin", "kind", "summary"});
    Json rows = Json::array();
    for (const PluginInfo& plugin : list_plugins(options)) {
      table.add({plugin.name, join(plugin.kinds),
                 plugin.summary + (plugin.bundled ? "" : " (not bundled)")});
      rows.push_back(plugin_json(plugin));
    }
    arguments.has("json") ? console.print_json(rows) : console.print(table.text());
  }
  return status;
}

}  // namespace

Command plugins_command() {
  return {"plugins",
          "List the plugins, show what one declares, or check a library",
          "[NAME] | check LIBRARY [NAME]...",
          "  weightmill plugins\n"
          "  weightmill plugins zstd\n"
          "  weightmill plugins check build/mine.so\n",
          {{"set", "PLUGIN.PARAM=VALUE", "check with this value in place of the default", true},
           {"sample", "FILE", "a small valid file, which readers get damaged; or a storage's URL",
            true},
           {"timeout", "SECONDS", "how long a case may take before it is a hang (default: 30)"}},
          run_plugins};
}

}  // namespace weightmill::cli
