#include "api/volumes.hpp"

#include <algorithm>

#include "api/families.hpp"
#include "api/fingerprints.hpp"
#include "api/removal.hpp"
#include "archive/volumes.hpp"
#include "base/limits.hpp"
#include "model/feed/file_feed.hpp"
#include "model/open/open.hpp"

namespace weightmill {
namespace {

/// The most that each file adds to a volume: as if nothing compressed, with room for the archive's
/// own bytes.
std::vector<u64> costs_of_files(const Catalog& catalog, u64 chunk_size) {
  std::vector<u64> costs;
  for (const FileEntry& file : catalog.files) {
    const u64 framing = std::max(file.size / 1024, file.size / chunk_size * 128);
    costs.push_back(file.size + framing + 2 * file.path.size() + 256);
  }
  for (const TensorEntry& tensor : catalog.tensors) costs[tensor.file] += tensor.name.size() + 128;
  for (const AttributeEntry& attribute : catalog.attributes) {
    costs[attribute.file] += attribute.key.size() + attribute.value.size() + 16;
  }
  return costs;
}

std::vector<u64> fill_in_order(const std::vector<u64>& costs, u64 room) {
  std::vector<u64> shares;
  u64 used = 0;
  for (const u64 cost : costs) {
    const bool is_full = !shares.empty() && used + cost > room;
    shares.push_back(shares.empty() ? 0 : shares.back() + (is_full ? 1 : 0));
    used = (is_full ? 0 : used) + cost;
  }
  return shares;
}

std::vector<u64> fill_volumes(const Conversion& conversion, u64 volume_size, Notes& notes) {
  const Catalog& catalog = conversion.input.catalog;
  const std::vector<u64> costs = costs_of_files(catalog, conversion.recipe.chunk_size);
  std::vector<u64> shares;
  // Each volume lists all the fingerprints twice, so its room depends on how many there are.
  for (u64 most_volumes = 64;; most_volumes *= 2) {
    const u64 overhead = 7 * kKiB + 16 * most_volumes;
    shares = fill_in_order(costs, volume_size - std::min(volume_size, overhead));
    if (shares.empty() || shares.back() < most_volumes) break;
  }
  for (u64 file = 0; file < shares.size(); ++file) {
    if (catalog.files[file].size <= volume_size) continue;
    notes.add(cat(quote(catalog.files[file].path),
                  " is larger than the volume size, so it gets volume ", shares[file] + 1,
                  " to itself"));
  }
  return shares;
}

u64 hash_of_method(const Conversion& conversion, const ConvertRequest& request, Run& run) {
  u64 hash = xxh3(wm::as_bytes(conversion.recipe.text + join(request.settings, "\n")));
  // In a family, each volume names its own bases.
  if (!conversion.bases.model || !conversion.bases.members.empty()) return hash;
  const Input& base = conversion.bases.model->input();
  return hash + fingerprints_of(base, std::vector<u64>(base.origins.size()), 1,
                                Coverage::kFileSamples, run)
                    .front();
}

struct FinishedVolume {
  u64 size;
  Fingerprints listed;
};

bool has_same_entries(const Catalog& ours, const Catalog& theirs) {
  const auto is_same_file = [](const FileEntry& a, const FileEntry& b) {
    return std::tie(a.path, a.size, a.flags) == std::tie(b.path, b.size, b.flags);
  };
  const auto has_same_traits = [](const auto& a, const auto& b) {
    return std::tie(a.first, a.second.mode, a.second.modified, a.second.link) ==
           std::tie(b.first, b.second.mode, b.second.modified, b.second.link);
  };
  return std::ranges::equal(ours.files, theirs.files, is_same_file) &&
         std::ranges::equal(ours.traits, theirs.traits, has_same_traits);
}

/// The archive at `path`, if it is this volume, packed the same way from the same bytes, and still
/// decodes to them.
std::optional<FinishedVolume> find_finished(const std::string& path, const WriteJob& job,
                                            const std::shared_ptr<const BaseModel>& base,
                                            Run& run) {
  try {
    // This share of the set is the one volume.
    const Volume& ours = *job.volume;
    Input packed = open_input({.paths = {path},
                               .purpose = Purpose::kRestore,
                               .part = Share{ours.index, ours.fingerprints.size()},
                               .cache = job.input.cache},
                              run);
    if (packed.archives.empty()) return std::nullopt;
    const std::optional<Volume>& theirs = packed.archives.front()->layout().volume;
    if (!theirs || theirs->index != ours.index || theirs->recipe != ours.recipe ||
        theirs->fingerprints.size() != ours.fingerprints.size() ||
        !has_same_entries(packed.catalog, job.input.catalog)) {
      return std::nullopt;
    }
    const bool is_in_family = !packed.archives.front()->layout().bases.empty();
    if (is_in_family && run.host.family.empty()) return std::nullopt;
    if (!packed.base) attach_base(packed, base);
    const auto compare = [&](const Range& holds, Bytes bytes, Workspace& workspace) {
      const Arena::Frame frame(workspace.coder.scratch());
      const Buffer source = workspace.coder.scratch().allocate(bytes.size());
      job.input.read(holds.index, holds.offset, source, workspace);
      if (!same_bytes(bytes, source)) damaged("its source has changed");
    };
    run.begin("comparing", packed.catalog.total_bytes());
    FileFeed(
        packed,
        {.memory_per_worker = packed.largest_run() + job.input.read_memory(), .examine = compare},
        run)
        .drain();
    job.input.finish();
    return FinishedVolume{packed.stored_bytes(), theirs->fingerprints};
  } catch (const Error& error) {
    if (error.status() != WM_DAMAGED) throw;
    return std::nullopt;
  }
}

/// Volumes that appear inside the input would change what later runs take the input to be.
void refuse_output_inside_input(const Input& input, const Place& output) {
  for (const Provenance::Folder& folder : input.provenance->folders) {
    if (!output.is_within(folder.place)) continue;
    fail(WM_USAGE, "volumes cannot be written inside the input folder ",
         quote(folder.place.name()));
  }
}

class VolumeWriter {
 public:
  VolumeWriter(const Conversion& conversion, const ConvertRequest& request, Run& run)
      : conversion_(conversion),
        request_(request),
        run_(run),
        shares_(request.part ? balance_files(conversion.input.catalog, request.part->count)
                             : fill_volumes(conversion, request.volume_size, run.host.notes)),
        count_(request.part      ? request.part->count
               : shares_.empty() ? 1
                                 : shares_.back() + 1) {
    if (count_ > limits::kVolumes)
      fail(WM_USAGE, "that makes more than ", limits::kVolumes, " volumes");
    const Coverage coverage = request.part ? Coverage::kTensorSamples : Coverage::kEveryByte;
    volume_ = {0, hash_of_method(conversion, request, run),
               Fingerprints(fingerprints_of(conversion.input, shares_, count_, coverage, run))};
  }

  void write(ConvertResult& result) {
    if (request_.remove_sources) refuse_remains(conversion_.input, all_paths(), run_);
    if (!request_.part) find_volumes_to_keep();
    for (volume_.index = 1; volume_.index <= count_; ++volume_.index) {
      if (!volume_is_wanted(volume_.index, request_.part)) continue;
      Input input = own_files();
      if (const auto kept = kept_sizes_.find(volume_.index); kept != kept_sizes_.end()) {
        run_.host.notes.add(
            cat("kept ", quote(path()), ": it is finished and its sources are unchanged"));
        result.output_bytes += kept->second;
        result.tensors += input.catalog.tensor_count();
        result.outputs.push_back(path());
      } else {
        write_to(job_for(input), path(), request_, run_, result);
      }
      result.input_bytes += input.catalog.total_bytes();
      result.files += input.catalog.file_count();
    }
  }

 private:
  // These three are of the volume whose turn it is.
  [[nodiscard]] Input own_files() const {
    return conversion_.input.subset(files_of_share(shares_, volume_.index - 1));
  }
  [[nodiscard]] WriteJob job_for(Input& input) const {
    return {conversion_.recipe, input, conversion_.bases.view(), volume_};
  }
  [[nodiscard]] std::string path() const {
    return request_.part
               ? request_.output
               : volume_path(request_.output, volume_, conversion_.recipe.wrap.has_value());
  }

  Names all_paths() {
    Names paths;
    for (volume_.index = 1; volume_.index <= count_; ++volume_.index) paths.push_back(path());
    return paths;
  }

  /// Asked of each volume before any is written: a refusal halfway would leave halves of two sets.
  void require_replaceable() const {
    if (!request_.force) {
      fail(WM_USAGE, quote(path()),
           " already exists, and is damaged or was packed from other sources or in ",
           "another way; --force replaces it and still keeps the unchanged volumes");
    }
    check_replacing({run_.host.storages[path()]}, false, run_);
  }

  // A kept volume goes on under the fingerprint that it has, which an earlier release made
  // otherwise.
  void find_volumes_to_keep() {
    std::vector<u64> fingerprints = volume_.fingerprints.values();
    std::set<std::vector<u64>> lists;
    for (volume_.index = 1; volume_.index <= count_; ++volume_.index) {
      if (!run_.host.storages[path()].is(Presence::kFile)) continue;
      Input input = own_files();
      const auto finished = find_finished(path(), job_for(input), conversion_.bases.model, run_);
      if (!finished) {
        require_replaceable();
        continue;
      }
      kept_sizes_[volume_.index] = finished->size;
      fingerprints[volume_.index - 1] = finished->listed[volume_.index - 1];
      lists.insert(finished->listed.values());
    }
    // A set opens only if one volume vouches for it, as any that is written now does.
    if (kept_sizes_.size() == count_ && !lists.contains(fingerprints)) {
      volume_.index = count_;
      require_replaceable();
      kept_sizes_.erase(count_);
    }
    volume_.fingerprints = Fingerprints(std::move(fingerprints));
  }

  const Conversion& conversion_;
  const ConvertRequest& request_;
  Run& run_;
  std::vector<u64> shares_;
  u64 count_;
  Volume volume_;
  std::map<u64, u64> kept_sizes_;  // By number.
};

}  // namespace

void write_volumes(const Conversion& conversion, const ConvertRequest& request, Run& run,
                   ConvertResult& result) {
  refuse_output_inside_input(conversion.input, run.host.storages[request.output]);
  VolumeWriter(conversion, request, run).write(result);
}

}  // namespace weightmill
