// A family: the archives that lie in one folder. It has no database. Each archive names those that
// it needs by their identities, which do not change when they are renamed or packed anew.
#pragma once

#include "model/input.hpp"

namespace weightmill {

/// What an archive's index says of it.
struct Member {
  Place place;
  Digest identity;
  u64 size;            ///< Of the archive.
  u64 restored_bytes;  ///< Of its files.
  u64 files;
  std::vector<FamilyBase> bases = {};      ///< The members that it needs.
  std::vector<FileEntry> base_files = {};  ///< What it needs, whether from those or from `--base`.
  std::set<Digest> digests = {};           ///< Of its own files.
  std::optional<Volume> volume = {};

  [[nodiscard]] std::string name() const { return place.own_name(); }
  /// Whether it has the identity or any of the files that `other` asks for.
  [[nodiscard]] bool may_lend_to(const Member& other) const;
};

/// Nothing for a file that is no bare archive of the host's records. Fails if it is a damaged one.
std::optional<Member> read_member(const Place& place, Run& run);

/// A file with such a name is a member's replacement that is not proved yet, and no member.
inline constexpr std::string_view kUnprovedPrefix = ".weightmill-rebased-";

class Family {
 public:
  /// It reads nothing until it is asked.
  Family(Place folder, Run& run) : folder_(std::move(folder)), run_(run) {}

  [[nodiscard]] const Place& folder() const { return folder_; }
  /// In natural order, without links to others of them. None if the folder is not there.
  const std::vector<const Member*>& members();
  /// The archives that members() could not read, and why.
  [[nodiscard]] const std::vector<Failure>& unreadable() const { return unreadable_; }
  /// After members(): the files that are no bare archives.
  [[nodiscard]] const Names& others() const { return others_; }

  /// Null if there is none, or if it cannot be read. A link to another member gives that one.
  const Member* member_named(const std::string& name);
  /// The member of that name if it has the identity and all that it needs, and else the one with
  /// the shortest chain that has. Those named in `borrowers` are passed over, since an archive may
  /// have the identity of its own base.
  const Member* find(const FamilyBase& base, const Names& borrowers);
  /// How many members stand behind one, each needing the next. Nothing if one of them is missing,
  /// is among `avoided`, or needs `--base`.
  std::optional<u64> chain_length(const Member& member, const Names& avoided = {});
  /// The member itself, or what there is of its set of volumes, in order.
  std::vector<const Member*> set_of(const Member& member);

 private:
  /// A member, and all that stand behind it.
  struct Chain {
    const Member* first;
    u64 length;
    bool has_avoided;
  };
  struct Walk {
    Names avoided;
    Names borrowers;
    std::map<const Member*, std::optional<Chain>> known = {};
  };

  /// These two give nothing if a member is missing on the way, or needs `--base`.
  std::optional<Chain> chain_from(const Member& member, Walk& walk);
  /// That of the member with the base's name, or else the shortest of its twins'.
  std::optional<Chain> chain_for(const FamilyBase& base, Walk& walk);

  Place folder_;
  Run& run_;
  std::map<std::string, std::optional<Member>> by_name_;
  std::optional<std::vector<const Member*>> members_;
  std::vector<Failure> unreadable_;
  Names others_;
};

/// "the archive 'a', with the identity 0123…"
std::string describe(const FamilyBase& base);

}  // namespace weightmill
