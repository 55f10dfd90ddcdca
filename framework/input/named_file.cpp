#include "input/named_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "input/source_call.hpp"

namespace weightmill {
namespace {

/// Enough coded bytes for any wrap to give a head.
constexpr u64 kProbeBytes = 256 * kKiB;

struct Recognition {
  const Plugin* archive = nullptr;
  const Plugin* wrap = nullptr;
  std::string unwrap_failure = {};
};

const Plugin* best_archive(const Registry& registry, std::string_view path, Bytes head) {
  const Plugin* best = nullptr;
  std::uint32_t highest = 0;
  for (const Plugin& plugin : registry.all()) {
    const auto bid = plugin.archive ? plugin.archive->bid(wm::to_abi(path), wm::to_abi(head)) : 0;
    if (bid > highest) best = &plugin;
    highest = std::max(highest, bid);
  }
  return best;
}

/// Looks inside a wrap first, since its bytes may mislead a bid on the name.
Recognition recognize(ByteSource& source, const std::string& path, Host& host) {
  Recognition found;
  for (const Plugin& plugin : host.registry.all()) {
    if (!plugin.wrap ||
        plugin.wrap->recognizes(wm::to_abi(path), wm::to_abi(source.peek(kHeadBytes))) == 0) {
      continue;
    }
    ByteSource probe([rest = source.peek(kProbeBytes)](Buffer into) mutable {
      const Bytes given = rest.first(std::min(rest.size(), into.size()));
      wm::copy(given, into);
      rest = rest.subspan(given.size());
      return given.size();
    });
    try {
      ByteSource inner = ByteSource::unwrapping(std::move(probe), plugin, host);
      found.archive = best_archive(host.registry, path, inner.peek(kHeadBytes));
      found.wrap = &plugin;
      if (found.archive != nullptr) return found;
    } catch (const Error& error) {
      if (error.status() != WM_DAMAGED) throw;
      found.unwrap_failure = error.what();
    }
  }
  found.wrap = nullptr;
  if (found.unwrap_failure.empty()) {
    found.archive = best_archive(host.registry, path, source.peek(kHeadBytes));
  }
  return found;
}

/// Ends at damage instead of failing, so that a salvage gets all that comes before.
ByteSource up_to_damage(ByteSource source, Notes& notes) {
  return ByteSource(
      [source = std::move(source), &notes, ended = false](Buffer into) mutable -> u64 {
        try {
          return ended ? 0 : source.read(into.first(std::min<u64>(into.size(), kHeadBytes)));
        } catch (const Error& error) {
          if (error.status() != WM_DAMAGED) throw;
          notes.add(error.what());
          ended = true;
          return 0;
        }
      });
}

}  // namespace

NamedFile open_named_file(const std::string& path, const OpenRequest& request, Run& run) {
  const bool is_stdin = path == "-";
  const auto file =
      std::make_shared<File>(is_stdin ? File::standard(STDIN_FILENO) : File(path, O_RDONLY));
  const std::string name = file->name();
  if (isatty(file->descriptor()) != 0) fail(WM_USAGE, "will not read binary data from a terminal");
  const Status status = file->status();
  const bool is_seekable = S_ISREG(status.st_mode) && lseek(file->descriptor(), 0, SEEK_CUR) == 0;
  if (!is_seekable) fcntl(file->descriptor(), F_SETPIPE_SZ, kMiB);

  const auto stop = std::make_shared<std::atomic<bool>>(false);
  ByteSource source = ByteSource::of_file(file, [stop, &run] {
    if (*stop) fail(WM_CANCELLED, "stopped");
    run.report();
  });
  const auto on_disk = [&](bool as_it_lies) {
    if (!as_it_lies) {
      return at([&] { return quote(name); },
                [&] { return std::make_shared<DiskStore>(spool(source, run)); });
    }
    return is_stdin ? std::make_shared<DiskStore>(File::standard(STDIN_FILENO))
                    : std::make_shared<DiskStore>(path, status);
  };

  const Recognition found =
      at([&] { return quote(name); }, [&] { return recognize(source, path, run.host); });
  if (found.archive == nullptr) {
    if (!found.unwrap_failure.empty() && (request.archives_only || !request.allow_damaged)) {
      damaged(quote(name), ": ", found.unwrap_failure);
    }
    if (request.archives_only) damaged(quote(name), " is not an archive that any plugin knows");
    return {nullptr, on_disk(is_seekable)};
  }

  if (found.wrap != nullptr)
    source = ByteSource::unwrapping(std::move(source), *found.wrap, run.host);
  const bool as_it_lies = is_seekable && found.wrap == nullptr;
  if (request.archive_mode == WM_OPEN_SALVAGE) {
    source = up_to_damage(std::move(source), run.host.notes);
  } else if (!as_it_lies && request.read_once && found.archive->archive->reads_pipes != 0) {
    auto archive = ArchiveStore::open_pipe(name, *found.archive, std::move(source), stop, run);
    if (is_seekable) archive->set_size(status.st_size);
    return {archive, nullptr};
  }
  try {
    auto archive =
        ArchiveStore::open(name, *found.archive, on_disk(as_it_lies), request.archive_mode, run);
    if (is_seekable) archive->set_size(status.st_size);
    return {archive, nullptr};
  } catch (const Error& error) {
    if (error.status() != WM_DAMAGED || !request.allow_damaged || request.archives_only ||
        !is_seekable)
      throw;
    run.host.notes.add(cat("warning: ", error.what(), "; its bytes are taken as they are"));
    return {nullptr, on_disk(true)};
  }
}

}  // namespace weightmill
