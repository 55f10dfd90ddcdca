#include <weightmill/plugin.hpp>

#include <fnmatch.h>

namespace {

bool matches_any(std::span<const char* const> globs, std::string_view name) {
  // fnmatch would stop at a NUL. Another control character matches the same wildcards.
  std::string text(name);
  std::replace(text.begin(), text.end(), '\0', '\1');
  return std::any_of(globs.begin(), globs.end(), [&](const char* glob) {
    return name == glob || fnmatch(glob, text.c_str(), 0) == 0;
  });
}

struct Select {
  static wm::ViewPlan plan(const wm::Call& call, const wm::Tensor& tensor) {
    const auto include = call.list("include");
    const bool is_wanted = (include.empty() || matches_any(include, tensor.name)) &&
                           !matches_any(call.list("exclude"), tensor.name);
    return {is_wanted ? WM_VIEW_KEEP : WM_VIEW_DROP};
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("select", "Keeps or drops tensors by name")
                       .list("include", "globs of the tensors to keep; none keeps all")
                       .list("exclude", "globs of the tensors to drop, even if included")
                       .view<Select>())
