#include "hub.hpp"

#include "support/http/text.hpp"
#include "support/names/names.hpp"

namespace hub {
namespace {

/// Takes the text up to the first separator, and that too.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

bool is_id(std::string_view text) {
  return http::is_word(text, "-_.") && text.find("..") == std::string_view::npos && text != ".";
}

bool is_on(const char* variable) {
  const std::string value = names::lower(http::variable({variable}));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

/// Replaces $NAME and ${NAME} where they are set, as huggingface_hub does in its paths.
std::string with_variables(std::string_view path) {
  std::string out(take_until(path, '$'));
  while (!path.empty()) {
    const std::string_view piece = take_until(path, '$');
    const bool has_braces = piece.starts_with('{') && piece.find('}') != piece.npos;
    std::size_t end = has_braces ? piece.find('}') + 1 : 0;
    while (!has_braces && http::is_word(piece.substr(end, 1), "_")) ++end;
    const std::string name(http::trim(piece.substr(0, end), "{}"));
    const std::string value = http::variable({name.c_str()});
    out += value.empty() ? wm::cat('$', piece) : wm::cat(value, piece.substr(end));
  }
  return out;
}

std::string token_path() {
  std::string path = http::variable({"HF_TOKEN_PATH"});
  if (path.empty()) {
    const std::string cache = http::variable({"XDG_CACHE_HOME"});
    const std::string home = http::variable({"HF_HOME"});
    path =
        (!home.empty() ? home : (cache.empty() ? "~/.cache" : cache) + "/huggingface") + "/token";
  }
  return with_variables(http::expand_home(path));
}

}  // namespace

Location::Location(std::string_view url) {
  std::string_view rest = http::trim(url.substr(url.find("://") + 3), "/");
  std::string_view owner = take_until(rest, '/');
  if (owner == "buckets") wm::fail(WM_USAGE, "only repositories are read, not the Hub's buckets");
  if (owner == "models" || owner == "datasets" || owner == "spaces" || owner == "kernels") {
    type = owner;
    owner = take_until(rest, '/');
  }
  std::string_view after_name = take_until(rest, '/');
  const bool has_revision = after_name.find('@') != std::string_view::npos;
  const std::string_view name = take_until(after_name, '@');
  if (has_revision) revision = http::decode(after_name);
  // These two kinds of revision may have their slashes as they are.
  if (revision == "refs" && (rest.starts_with("pr/") || rest.starts_with("convert/"))) {
    for (int part = 0; part < 2; ++part) revision += wm::cat('/', take_until(rest, '/'));
  }
  repository = wm::cat(owner, '/', name);
  path = rest;
  bool is_valid = is_id(owner) && is_id(name) && !http::trim(revision, ".").empty();
  while (!rest.empty()) {
    const std::string_view step = take_until(rest, '/');
    is_valid = is_valid && !step.empty() && step != "." && step != "..";
  }
  if (!is_valid) wm::fail(WM_USAGE, "it does not have the form hf://OWNER/REPO[@REVISION][/PATH]");
}

Settings::Settings() : endpoint(http::trim(http::variable({"HF_ENDPOINT"}), " /")) {
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    if (is_on(name)) wm::fail(WM_ENVIRONMENT, name, " is set");
  }
  if (endpoint.empty()) endpoint = "https://huggingface.co";
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://")) {
    wm::fail(WM_USAGE, "HF_ENDPOINT must start with https:// or http://");
  }
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return;
  for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (!token.empty()) break;
    token = http::trim(http::variable({name}));
    token_source = name;
  }
  if (token.empty()) {
    token = http::trim(http::read_settings(token_path()).value_or(""));
    token_source = wm::cat('\'', token_path(), '\'');
  }
  if (!http::fits_a_header(token) || token.find(' ') != std::string::npos) {
    wm::fail(WM_USAGE, token_source, " must hold the token and nothing else");
  }
}

std::string Settings::file_url(const Location& file, const std::string& revision) const {
  return wm::cat(endpoint, '/', file.type == "models" ? "" : file.type + '/', file.repository,
                 "/resolve/", http::encode(revision), '/', http::encode(file.path, "/"));
}

std::string Settings::revision_url(const Location& location) const {
  return wm::cat(endpoint, "/api/", location.type, '/', location.repository, "/revision/",
                 http::encode(location.revision));
}

std::string Settings::tree_url(const Location& folder, const std::string& commit) const {
  return wm::cat(endpoint, "/api/", folder.type, '/', folder.repository, "/tree/", commit,
                 folder.path.empty() ? "" : "/", http::encode(folder.path), "?recursive=true");
}

}  // namespace hub
