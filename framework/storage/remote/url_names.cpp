#include "storage/remote/url_names.hpp"

#include <algorithm>
#include <charconv>

namespace weightmill {
namespace {

constexpr std::string_view kAfterScheme = "://";
constexpr std::string_view kSecretsMark = "?...";

bool is_alphanumeric_or(char c, std::string_view others) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         others.find(c) != std::string_view::npos;
}

std::size_t host_start(std::string_view url) {
  return url.find(kAfterScheme) + kAfterScheme.size();
}

/// Different secrets have different marks, as they may lead to different files.
std::string mark_of(std::size_t index) {
  return cat(kSecretsMark, index > 0 ? cat(index + 1) : "");
}

/// A password that no rule would set apart from the path, and so would be shown with it.
void refuse_stray_password(const std::string& scheme, std::string_view rest) {
  const std::string_view host = rest.substr(0, rest.find_first_of("/?#"));
  const std::size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  if (colon == host.npos || rest.find('@', colon) == rest.npos) return;
  if (host.find_first_not_of("0123456789", colon + 1) == host.npos && colon + 1 < host.size())
    return;
  fail(WM_USAGE, "a URL that starts with ", quote(cat(scheme, kAfterScheme)), " seems to hold a ",
       "password, so it is not shown; where a scheme takes one, write its /, ? and # as %2F, %3F ",
       "and %23");
}

std::string percent_decoded(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    out += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return out;
}

}  // namespace

std::size_t UrlNames::path_end(const std::string& name) const {
  return are_encoded_ ? std::min(name.find_first_of("?#"), name.size()) : name.size();
}

std::string UrlNames::name_for(const std::string& url) const {
  const std::size_t end = path_end(url);
  std::string rest = url.substr(host_start(url), end - host_start(url));
  Secrets secrets{"", url.substr(end, url.find('#') - end)};
  if (secrets.query.starts_with(kSecretsMark)) return url;
  if (are_encoded_) secrets.user = rest.substr(0, rest.substr(0, rest.find('/')).rfind('@') + 1);
  refuse_stray_password(scheme_of(url), url.substr(host_start(url) + secrets.user.size()));
  std::string name = cat(scheme_of(url), kAfterScheme, rest.substr(secrets.user.size()));
  if (secrets == Secrets()) return name;

  Known& known = known_.get();
  const std::scoped_lock lock(known.mutex);
  const std::size_t index = std::ranges::find(known.secrets, secrets) - known.secrets.begin();
  if (index == known.secrets.size()) known.secrets.push_back(secrets);
  return name + mark_of(index);
}

std::string UrlNames::url_of(const std::string& name) const {
  const std::size_t end = path_end(name);
  if (end == name.size()) return name;
  Known& known = known_.get();
  const std::scoped_lock lock(known.mutex);
  for (std::size_t index = 0; index < known.secrets.size(); ++index) {
    if (name.substr(end) != mark_of(index)) continue;
    const Secrets& secrets = known.secrets[index];
    return name.substr(0, end).insert(host_start(name), secrets.user) + secrets.query;
  }
  fail(WM_USAGE, quote(name), " lacks what \"...\" stands for; give the whole URL");
}

std::string UrlNames::spelled(std::string_view path) const {
  std::string out;
  for (const char c : path) {
    const bool is_plain = !are_encoded_ || is_alphanumeric_or(c, "-._~/");
    out += is_plain ? cat(c) : cat('%', upper_case(hex(wm::as_bytes({&c, 1}))));
  }
  return out;
}

std::string UrlNames::under(const std::string& name, std::string_view path) const {
  if (path.empty()) return name;
  const std::size_t end = path_end(name);
  return join_path(name.substr(0, end), spelled(path)) + name.substr(end);
}

std::string UrlNames::beside(const std::string& name, std::string_view path) const {
  const std::size_t end = path_end(name);
  const std::size_t slash = name.rfind('/', end);
  const std::string folder = name.substr(0, slash < host_start(name) ? end : slash);
  return under(folder + name.substr(end), path);
}

std::string UrlNames::last_name(const std::string& name) const {
  const std::string last = name_of(name.substr(0, path_end(name)));
  return are_encoded_ ? name_of(percent_decoded(last)) : last;
}

}  // namespace weightmill
