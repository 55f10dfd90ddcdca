// Families, which are folders of archives that borrow from each other. Options::family packs into
// one. See docs/families.md.
#pragma once

#include <weightmill/weightmill.hpp>

#pragma GCC visibility push(default)
namespace weightmill {

struct MemberInfo {
  std::string name;                  ///< In its folder.
  std::string identity;              ///< In hex: a digest of its files, however they are packed.
  std::uint64_t size = 0;            ///< What it adds to the folder.
  std::uint64_t restored_bytes = 0;  ///< Of its files.
  std::uint64_t files = 0;
  std::vector<std::string> needs = {};    ///< The members that it borrows from.
  std::vector<std::string> missing = {};  ///< Those that are not there, by the names that they had.
  bool needs_base = false;                ///< It was packed with Options::base.
};

/// The archives in a folder, in natural order. Each that cannot be read gets a warning.
std::vector<MemberInfo> list_family(const std::string& folder, const Options& options = {});

struct RemoveRequest {
  std::vector<std::string> archives = {};  ///< Of one folder, and of a set of volumes all.
  std::string recipe = "default";          ///< For the archives that are packed anew.
  std::vector<std::string> settings = {};
};

struct RemoveResult {
  std::vector<std::string> rebased = {};  ///< By their names in the folder.
  std::int64_t freed_bytes = 0;           ///< Below 0 if those grew by more than was deleted.
  double seconds = 0;
};

/// Packs anew and proves each archive of their folder that needs these, and then deletes them. If
/// it fails or is killed, every archive still restores. The checks are always Check::kFull.
RemoveResult remove_archives(const RemoveRequest& request, const Options& options = {});

}  // namespace weightmill
#pragma GCC visibility pop
