// Has the readers describe an input's files.
#pragma once

#include "model/input.hpp"

namespace weightmill {

/// For a file that `file` refers to and the input lacks: WM_FILE_MISSING, WM_FILE_NOT_WANTED, or
/// the index of a file that it has added. `name` is as `file` spells it.
using Fetch = std::function<u64(u64 file, const std::string& name, const std::string& path)>;

/// By file, the others that belong to its weight set.
using Members = std::map<u64, std::vector<u64>>;

/// What the readers found, besides what they put in the catalog.
struct Findings {
  struct Damage {
    u64 file;
    std::string cause;
  };

  Members members;
  std::vector<Damage> damage;
};

/// How far an archive's own catalog is taken at its word.
enum class Stored {
  kTrusted,    ///< As it is.
  kCompleted,  ///< Readers that have more to say describe their files again.
  kRelinked    ///< And the weight sets are found anew, which takes all volumes and readers.
};

/// Describes the files that no archive has described and any that are fetched, then links their
/// sets.
Findings describe_files(Input& input, Stored stored, const Fetch& fetch, Run& run);

/// For a base that lends by name: adds, hidden, the tensors of the readers that were outbid. One of
/// those may have won when the borrower was packed.
void add_rival_names(Input& input, Run& run);

/// Has a file's reader check all of it, if it can.
void check_file(const Input& input, u64 file, Workspace& workspace, Run& run);

}  // namespace weightmill
