#include <weightmill/family.hpp>

#include "api/c/options.hpp"

using namespace weightmill;
using namespace weightmill::c;

weightmill_error* weightmill_list_family(const weightmill_options* options,
                                         weightmill_members** members) {
  return making(members, [&](Arena& arena) {
    Call call("weightmill_list_family", options);
    const std::string folder = call.text("family");
    const Options host = call.plugin_options();
    call.refuse_the_rest();
    if (folder.empty()) wm::fail(WM_USAGE, "the option 'family' is not set");
    const std::vector<MemberInfo> all = list_family(folder, host);
    const auto to_c = [&](const MemberInfo& info) {
      return weightmill_member{.name = arena.string(info.name),
                               .identity = arena.string(info.identity),
                               .size = info.size,
                               .restored_bytes = info.restored_bytes,
                               .files = info.files,
                               .needs = arena.names(info.needs),
                               .missing = arena.names(info.missing),
                               .needs_base = info.needs_base};
    };
    return weightmill_members{all.size(), arena.list(all, to_c)};
  });
}

weightmill_error* weightmill_remove(const weightmill_options* options,
                                    weightmill_removed** result) {
  if (result != nullptr) *result = nullptr;
  return guarded([&] {
    Call call("weightmill_remove", options);
    const RemoveRequest request{call.list("input"), call.text("recipe", "default"),
                                call.list("set")};
    const Options host = call.work_options();
    call.refuse_the_rest();
    const RemoveResult done = remove_archives(request, host);
    if (result == nullptr) return;
    Arena arena;
    *result =
        arena.finish(weightmill_removed{arena.names(done.rebased), done.freed_bytes, done.seconds});
  });
}
