#include <weightmill/conformance.hpp>

#include <algorithm>

#include "base/paths.hpp"
#include "conformance/checks.hpp"
#include "os/file.hpp"

namespace weightmill {
namespace conformance {
namespace {

const Plugin& named(const std::vector<Plugin>& plugins, const std::string& name) {
  Names valid;
  for (const Plugin& plugin : plugins) {
    if (plugin.name == name) return plugin;
    valid.push_back(plugin.name);
  }
  fail(WM_USAGE, unknown_name("plugin", name, valid));
}

Settings settings_of(const Plugin& plugin, const std::vector<Plugin>& all, const Names& sets) {
  Settings settings(plugin);
  for (const std::string& set : sets) {
    const std::size_t dot = set.find('.');
    const std::size_t equals = set.find('=', dot);
    if (equals == std::string::npos) {
      fail(WM_USAGE, "--set takes PLUGIN.PARAM=VALUE, not ", quote(set));
    }
    if (&named(all, set.substr(0, dot)) != &plugin) continue;
    settings.set(set.substr(dot + 1, equals - dot - 1), set.substr(equals + 1));
  }
  return settings;
}

/// Notes "plugin kind" for each check to run, once the request is known to fit the library.
void list_checks(const PluginCheckRequest& request, Journal& journal) {
  journal.begin("loading the library");
  const std::vector<Plugin> plugins = load_library(request.library);
  for (const std::string& name : request.plugins) named(plugins, name);
  for (const Plugin& plugin : plugins) {
    if (&named(plugins, plugin.name) != &plugin) {
      fail(WM_FAULT, "the library declares the plugin ", quote(plugin.name), " twice");
    }
    settings_of(plugin, plugins, request.settings);
    if (!request.plugins.empty() && std::ranges::count(request.plugins, plugin.name) == 0) continue;
    for (const std::string& kind : role_names(plugin)) journal.note(cat(plugin.name, ' ', kind));
  }
}

void check_role(const PluginCheckRequest& request, const std::vector<Sample>& samples,
                const std::string& name, const std::string& kind, Journal& journal) {
  const std::vector<Plugin> plugins = load_library(request.library);
  const Plugin& plugin = named(plugins, name);
  const Settings settings = settings_of(plugin, plugins, request.settings);
  if (kind == "transform" || kind == "codec") check_step(settings, journal);
  if (kind == "relation") check_relation(settings, samples, journal);
  if (kind == "wrap") check_wrap(settings, journal);
  if (kind == "reader") check_reader(plugin, Role::kReader, samples, journal);
  if (kind == "archive") check_reader(plugin, Role::kArchive, samples, journal);
  if (kind == "view") check_view(settings, samples, journal);
  if (kind == "writer") check_writer(settings, samples, journal);
  if (kind == "convention") check_convention(plugin, samples, journal);
  if (kind == "storage") check_storage(plugin, request.samples, journal);
}

Sample read_sample(const std::string& path) {
  const File file(path, Open::kRead);
  const auto size = file.status().size;
  if (size > 16 * kMiB) fail(WM_USAGE, "the sample ", quote(path), " is larger than 16 MiB");
  Sample sample{name_of(path), Data(size)};
  sample.bytes.resize(file.read_at(0, sample.bytes));
  return sample;
}

}  // namespace

std::vector<Variant> variants_of(const Settings& settings) {
  std::vector<Variant> variants{{settings, ""}};
  const std::vector<wm_param>& params = settings.plugin().params;
  for (std::size_t index = 0; index < params.size(); ++index) {
    const wm_param& param = params[index];
    const bool is_choice = param.kind == WM_PARAM_TEXT && param.choices != nullptr;
    if (!is_choice && param.kind != WM_PARAM_BOOL) continue;
    for (const std::string& value : split(is_choice ? param.choices : "false,true", ',')) {
      Variant variant{settings, cat(", with ", param.name, '=', value)};
      variant.settings.set(param.name, value);
      if (variant.settings.values()[index] != settings.values()[index]) variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace conformance

std::vector<PluginVerdict> check_plugins(const PluginCheckRequest& request) {
  using conformance::Journal;
  std::vector<conformance::Sample> samples;
  for (const std::string& path : request.samples) {
    if (scheme_of(path).empty()) samples.push_back(conformance::read_sample(path));
  }

  const conformance::Outcome listing = conformance::run_in_child(
      request, [&](Journal& journal) { conformance::list_checks(request, journal); });
  if (listing.status != WM_OK) {
    const bool is_named = listing.status != WM_FAULT;
    fail(listing.status, is_named ? "" : cat("loading ", quote(request.library), ": "),
         listing.verdict.cause);
  }
  std::vector<PluginVerdict> verdicts;
  for (const std::string& check : listing.verdict.notes) {
    const Names words = split(check, ' ');
    PluginVerdict verdict =
        conformance::run_in_child(request, [&](Journal& journal) {
          conformance::check_role(request, samples, words[0], words[1], journal);
        }).verdict;
    verdict.plugin = words[0];
    verdict.kind = words[1];
    verdicts.push_back(std::move(verdict));
  }
  return verdicts;
}

}  // namespace weightmill
