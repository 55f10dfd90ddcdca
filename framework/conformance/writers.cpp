// The cases for a writer: whatever it is shown, it refuses it or writes the same bytes each time.
#include <algorithm>

#include "conformance/specimens.hpp"
#include "conformance/trials.hpp"

namespace weightmill::conformance {
namespace {

/// What a writer has written: one file, or those that it declared.
class Written {
 public:
  explicit Written(bool is_folder) : is_folder_(is_folder), contents_(is_folder ? 0 : 1) {}

  void create(const wm::File& file) {
    if (!is_folder_) fail(WM_FAULT, "it creates files, yet it did not declare a folder");
    declared_.add_file({std::string(file.path), file.size, file.flags});
    contents_.emplace_back();
  }

  void write(u64 file, Bytes bytes) {
    if (file >= contents_.size()) fail(WM_FAULT, "it wrote to a file that it had not declared");
    if ((size_ += bytes.size()) > kGiB) fail(WM_FAULT, "its output does not end");
    contents_[file].insert(contents_[file].end(), bytes.begin(), bytes.end());
  }

  [[nodiscard]] Data all() const {
    declared_.check_paths_distinct();
    wm::Builder out;
    for (u64 file = 0; file < declared_.files.size(); ++file) {
      const FileEntry& entry = declared_.files[file];
      if (entry.size != contents_[file].size()) {
        fail(WM_FAULT, "it declared ", entry.size, " bytes for ", quote(entry.path), " and wrote ",
             contents_[file].size());
      }
      out.sized(entry.path).varint(entry.flags);
    }
    for (const Data& bytes : contents_) out.sized(bytes);
    return out.release();
  }

 private:
  bool is_folder_;
  Catalog declared_;
  std::vector<Data> contents_;
  u64 size_ = 0;
};

/// Under odd conditions it cuts ranges small, and gives a folder's files side by side.
class WriteCall : public GuardedCall {
 public:
  /// `catalog` is a copy of the model's, whose files get their digests when the host's would.
  WriteCall(const Settings& settings, const Specimen& model, Catalog& catalog, Rig& rig,
            Conditions conditions)
      : GuardedCall(settings.plugin(), &settings, rig, conditions, &catalog),
        writer_(*settings.plugin().writer),
        model_(model),
        catalog_(catalog),
        conditions_(conditions),
        written_(writer_.writes_folder != 0) {}

  Data write_all() {
    if (needs(WM_NEEDS_TENSORS)) {
      show_tensors(model_.tensors());
      show_bytes([this](u64 file, u64 offset, Buffer into) {
        count_host_call();
        model_.read_file(file, offset, into);
      });
    }
    for (u64 file = 0; is_fed() && file < catalog_.files.size(); ++file) {
      add_range({file, 0, 0, catalog_.files[file].size});
    }
    const wm_writing table{
        sizeof(wm_writing), catalog_table(), nullptr, nullptr, 0,     next, pull,   digest_files,
        manifest,           summary,         create,  write,   alias, omit, nullptr};
    if (!conclude(writer_.write(this, &table))) weightmill::fail(WM_FAULT, "it declined");
    take_piece_back();
    if ((is_fed() && !ranges_.empty()) || (needs(WM_NEEDS_RECORDS) && framing_.size() != 2)) {
      weightmill::fail(WM_FAULT, "it stopped before the end of its input");
    }
    return written_.all();
  }

 private:
  [[nodiscard]] bool needs(std::uint32_t kind) const { return writer_.needs == kind; }
  [[nodiscard]] bool is_fed() const {
    return needs(WM_NEEDS_RECORDS) || needs(WM_NEEDS_WHOLE_FILES);
  }
  static void require_need(bool is_declared, const char* function) {
    if (!is_declared)
      weightmill::fail(WM_FAULT, "it called ", function, " against its declared needs");
  }

  void add_range(const Range& range) {
    const u64 size = needs(WM_NEEDS_TENSORS)
                         ? part_of(range).size
                         : catalog_.files[checked_index(range.index, catalog_.files.size())].size;
    if (range.offset > size || range.size > size - range.offset) {
      weightmill::fail(WM_FAULT, "it pulled bytes that do not exist");
    }
    if (range.size != 0) ranges_.push_back(range);
  }

  [[nodiscard]] const wm::Part& part_of(const Range& range) const {
    const auto parts = model_.tensors()[checked_index(range.index, model_.tensors().size())]->parts;
    return parts[checked_index(range.part, parts.size())];
  }

  Range cut_next_range() {
    // A record is data, so records are always cut alike. A file's own bytes stand in for them.
    const u64 most = needs(WM_NEEDS_RECORDS) ? 1500 : conditions_.odd ? 61 : kPieceBytes;
    Range rest = ranges_.front();
    ranges_.pop_front();
    u64 block = 1;
    if (needs(WM_NEEDS_TENSORS)) {
      block = model_.tensors()[rest.index]->type.block_bytes;
      if (block == 0) block = part_of(rest).type.block_bytes;
    }
    Range piece = rest;
    piece.size = std::min(rest.size, std::max(block, most / block * block));
    rest.offset += piece.size;
    rest.size -= piece.size;
    const bool takes_turns =
        conditions_.odd && needs(WM_NEEDS_WHOLE_FILES) && writer_.writes_folder != 0;
    if (rest.size != 0) ranges_.insert(takes_turns ? ranges_.end() : ranges_.begin(), rest);
    return piece;
  }

  /// It is dirt from then on, so a writer that keeps a piece too long shows.
  void take_piece_back() {
    if (!std::ranges::equal(piece_, lent_piece_.first(piece_.size()))) {
      weightmill::fail(WM_FAULT, "it changed a piece, which is read-only");
    }
    std::ranges::fill(lent_piece_, conditions_.dirt);
    piece_.clear();
    lent_piece_ = {};
  }

  bool give_piece(wm_piece* out) {
    take_piece_back();
    if (ranges_.empty()) return false;
    const Range holds = cut_next_range();
    piece_.resize(holds.size);
    needs(WM_NEEDS_TENSORS) ? model_.read_tensor(holds.index, holds.part, holds.offset, piece_)
                            : model_.read_file(holds.index, holds.offset, piece_);
    lent_piece_ = piece_memory_.last(holds.size + (conditions_.odd ? 1 - holds.size % 2 : 0));
    wm::copy(piece_, lent_piece_.first(holds.size));
    to_plugin(wm_piece{0, holds, wm::to_abi(Bytes(lent_piece_).first(holds.size)), 0}, out);
    return true;
  }

  void give_digests() {
    for (u64 file = 0; file < catalog_.files.size(); ++file) {
      Data bytes(catalog_.files[file].size);
      model_.read_file(file, 0, bytes);
      Sha256 sha256;
      sha256.update(bytes);
      catalog_.files[file].sha256 = sha256.finish();
    }
  }

  /// A writer only frames the manifest and the summary, so any bytes stand in for them.
  wm_bytes framing(const char* what, u64 size) {
    require_need(needs(WM_NEEDS_RECORDS), what);
    const auto stored = framing_.try_emplace(what, make_data(Pattern::kSkewed, size, 1, size));
    return wm::to_abi(readable(stored.first->second, what));
  }

  static wm_status next(wm_call* call, wm_piece* out) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) { return self.give_piece(out); });
  }
  static wm_status pull(wm_call* call, const wm_range* ranges, u64 count) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) {
      require_need(!self.is_fed(), "pull");
      self.has_pulled_ = true;
      self.ranges_.clear();
      for (const Range& range : std::span(ranges, count)) self.add_range(range);
    });
  }
  static wm_status digest_files(wm_call* call) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) {
      require_need(self.needs(WM_NEEDS_FILE_RANGES) && !self.has_pulled_, "digest_files");
      self.give_digests();
    });
  }
  static wm_status manifest(wm_call* call, wm_bytes* out) {
    return serve_counted<WriteCall>(call,
                                    [&](WriteCall& self) { *out = self.framing("manifest", 301); });
  }
  static wm_status summary(wm_call* call, wm_bytes* out) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) {
      *out = self.framing("summary", 77);
      if (!self.ranges_.empty()) {
        weightmill::fail(WM_FAULT, "it asked for the summary before the last record");
      }
      self.give_digests();
    });
  }
  static wm_status create(wm_call* call, const wm_file* file) {
    return serve_counted<WriteCall>(
        call, [&](WriteCall& self) { self.written_.create(wm::from_abi(from_plugin(file))); });
  }
  static wm_status write(wm_call* call, u64 file, wm_bytes bytes) {
    return serve_counted<WriteCall>(
        call, [&](WriteCall& self) { self.written_.write(file, wm::from_abi(bytes)); });
  }
  static wm_status alias(wm_call* call, u64 tensor, u64* first) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) {
      require_need(self.needs(WM_NEEDS_TENSORS), "alias");
      *first = self.model_.aliases()[checked_index(tensor, self.model_.tensors().size())];
    });
  }
  static wm_status omit(wm_call* call, u64 tensor, const char* /*cause*/) {
    return serve_counted<WriteCall>(call, [&](WriteCall& self) {
      require_need(self.needs(WM_NEEDS_TENSORS), "omit");
      checked_index(tensor, self.model_.tensors().size());
    });
  }

  const wm_writer& writer_;
  const Specimen& model_;
  Catalog& catalog_;
  Conditions conditions_;
  Written written_;
  std::deque<Range> ranges_;  // Still to give.
  bool has_pulled_ = false;
  Data piece_;
  Fenced piece_memory_;
  Buffer lent_piece_;
  std::map<std::string, Data> framing_;
};

}  // namespace

void check_writer(const Settings& settings, const std::vector<Sample>& samples, Journal& journal) {
  const Specimens specimens(samples, journal);
  const std::vector<Variant> variants = variants_of(settings);
  const bool needs_tensors = settings.plugin().writer->needs == WM_NEEDS_TENSORS;
  Trials trials(journal);
  for (const Variant& variant : variants) {
    for (const Specimen& model : specimens.all()) {
      if (needs_tensors && model.tensors().empty()) continue;
      trials.run(model.name + variant.label, [&variant, &model](Rig& rig, Conditions conditions) {
        Catalog catalog;
        catalog.add_from(model.catalog(), std::vector(model.catalog().files.size(), true));
        return WriteCall(variant.settings, model, catalog, rig, conditions).write_all();
      });
    }
  }
  trials.stress();
  if (journal.accepted() == 0) journal.note("it refused every case; --sample gives it a model");
}

}  // namespace weightmill::conformance
