// Files that go to a storage plugin, in parts that are sent side by side.
#pragma once

#include "storage/output.hpp"
#include "storage/remote/remote_file.hpp"

namespace weightmill {

/// What an output asks of the storage that it lies in.
struct UploadPlace {
  /// Of a path under the output, or with "" of the output itself.
  std::function<Address(std::string_view path)> address;
  /// Fails unless a file may be written there.
  std::function<void(const std::string& name)> check;
  /// Comes before anything appears.
  std::function<void()> will_change;
};

std::unique_ptr<Output> remote_output(SharedSession session, UploadPlace place, Shape shape,
                                      const OutputRules& rules);

/// The size of a file's part. Where only a likely size is known, nine in ten of the storage's parts
/// hold that. The rest double in steps, up to 512 times the least size, for a file that outgrows
/// it.
u64 part_size(const wm_storage& table, u64 part, u64 file_size, u64 likely_size);

/// Whether a storage holds parts that only an orderly end takes back. It is async-signal-safe.
bool has_open_uploads() noexcept;

}  // namespace weightmill
