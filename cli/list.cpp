#include <weightmill/family.hpp>

#include <set>

#include "command.hpp"
#include "table.hpp"

namespace weightmill::cli {
namespace {

Json members_json(const std::vector<MemberInfo>& members) {
  Json all = Json::array();
  for (const MemberInfo& member : members) {
    all.push_back({{"name", valid_utf8(member.name)},
                   {"identity", member.identity},
                   {"size", member.size},
                   {"restored_bytes", member.restored_bytes},
                   {"files", member.files},
                   {"needs", texts_json(member.needs)},
                   {"missing", texts_json(member.missing)},
                   {"needs_base", member.needs_base}});
  }
  return all;
}

void print_members(const std::vector<MemberInfo>& members, Console& console) {
  Table table({">adds", ">restores", "archive", "needs"});
  u64 stored = 0;
  u64 restored = 0;
  for (const MemberInfo& member : members) {
    Names needs = member.needs;
    for (const std::string& name : member.missing) needs.push_back(name + " (missing)");
    table.add({format_size(member.size), format_size(member.restored_bytes), member.name,
               member.needs_base ? "--base" : join(needs)});
    stored += member.size;
    restored += member.restored_bytes;
  }
  console.print(table.text());
  console.summary(cat(counted(members.size(), "archive"), ", ", format_size(stored), " for ",
                      format_size(restored), " of files"));
}

void print_files(const std::vector<FileInfo>& files, Console& console) {
  Table table({">size", "file"});
  u64 bytes = 0;
  for (const FileInfo& file : files) {
    table.add({format_size(file.size), file.path});
    bytes += file.size;
  }
  console.print(table.text());
  console.summary(cat(counted(files.size(), "file"), ", ", format_size(bytes)));
}

int run_list(const Arguments& arguments, Console& console) {
  const Options options = arguments.options(console);
  const Names& inputs = arguments.inputs();
  std::vector<FileInfo> files =
      list_files({inputs, arguments.list("include"), arguments.list("exclude")}, options);
  std::set<std::string> paths;
  for (const FileInfo& file : files) paths.insert(file.path);
  std::vector<MemberInfo> members;
  if (inputs.size() == 1) members = list_family(inputs.front(), options);
  std::erase_if(members, [&](const MemberInfo& member) { return paths.erase(member.name) == 0; });
  if (arguments.has("json")) {
    console.print_json({{"files", files_json(files)}, {"archives", members_json(members)}});
    return 0;
  }
  std::erase_if(files, [&](const FileInfo& file) { return !paths.contains(file.path); });
  if (!members.empty()) print_members(members, console);
  if (members.empty() || !files.empty()) print_files(files, console);
  return 0;
}

}  // namespace

Command list_command() {
  return {"list",
          "List the files of an archive or a folder, or what needs what in a family",
          "INPUT... [--include GLOB]...",
          "  weightmill list model.mill\n"
          "  weightmill list run/\n"
          "  weightmill list model-*-of-00004.mill --include '*.json'\n",
          {kInclude, {"exclude", "GLOB", "leave out these files", true}},
          run_list};
}

}  // namespace weightmill::cli
