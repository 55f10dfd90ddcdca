#include "pack/writing.hpp"

#include "catalog/catalog_call.hpp"
#include "model/feed/file_feed.hpp"
#include "model/feed/range_feed.hpp"
#include "model/preserve.hpp"
#include "pack/export.hpp"
#include "pack/record_feed.hpp"
#include "storage/wraps.hpp"

namespace weightmill {
namespace {

class WriterCall : public CatalogCall {
 public:
  WriterCall(const WriteJob& job, Output& output, Arena& scratch_arena, Run& run)
      : CatalogCall(job.recipe.writer->plugin(), &*job.recipe.writer, scratch_arena, run.host.notes,
                    job.input.catalog),
        job_(job),
        writer_(job.recipe.writer_table()),
        output_(output),
        run_(run),
        fixed_memory_(writer_.memory) {
    if (job.recipe.wrap) start_wrap(*job.recipe.wrap);
    if (writer_.needs == WM_NEEDS_RECORDS) {
      if (!job.records)
        encoded_.emplace(job.recipe, job.input, job.bases, job.volume, fixed_memory_, run);
      feed_ = records_ = job.records ? job.records : &*encoded_;
    } else if (writer_.needs == WM_NEEDS_WHOLE_FILES) {
      start_files();
    } else if (writer_.needs == WM_NEEDS_TENSORS) {
      export_.emplace(job, run);
      show_tensors(export_->tensors().entries());
      show_bytes([this](u64 file, u64 offset, Buffer into) { export_->read(file, offset, into); });
    }
    prepare_output();
  }

  Written write_all() {
    const std::optional<Settings>& wrap = job_.recipe.wrap;
    const wm_writing table{sizeof(wm_writing),
                           catalog_table(),
                           wrap ? wrap->plugin().name.c_str() : nullptr,
                           wrap ? wrap->for_plugin().data() : nullptr,
                           wrap ? wrap->for_plugin().size() : 0,
                           next,
                           pull,
                           digest_files,
                           manifest,
                           summary,
                           create,
                           write,
                           alias,
                           omit,
                           write_kept};
    if (!finish(writer_.write(this, &table))) weightmill::fail(WM_FAULT, "the writer declined");
    check_input();
    if (wrap_) wrap_->finish();
    Written written = export_ ? export_->conclude() : Written{job_.input.catalog.tensor_count()};
    run_.report();
    job_.before_commit();
    output_.commit();
    return written;
  }

 private:
  /// The wrap gets as many threads as leave some memory for the rest.
  void start_wrap(const Settings& wrap) {
    Host& host = run_.host;
    unsigned threads = host.threads;
    while (threads > 1 && wrap_memory(wrap, threads, host) > host.memory / 4 * 3) --threads;
    fixed_memory_ += wrap_memory(wrap, threads, host);
    fit({.fixed = fixed_memory_}, 1, host.memory);
    wrap_.emplace(wrap, threads, host, [this](Bytes bytes) {
      output_.write(0, bytes);
      run_.report();
    });
  }

  void start_files() {
    if (writer_.writes_folder != 0) traits_ = restorable_traits(job_.input.catalog);
    output_.preserve(traits_);
    run_.begin("restoring", job_.input.catalog.total_bytes());
    FileFeed::Rules rules{.fixed_memory = fixed_memory_, .is_last_pass = true};
    is_in_place_ = (writer_.flags & WM_WRITER_IN_PLACE) != 0 && writer_.writes_folder != 0 &&
                   workers_may_write();
    if (is_in_place_) {
      rules.examine = [this](const Range& holds, Bytes bytes, Workspace& /*workspace*/) {
        output_.write_at(holds.index, holds.offset, bytes);
      };
    }
    feed_ = &files_.emplace(job_.input, std::move(rules), run_);
  }

  [[nodiscard]] bool workers_may_write() const { return !wrap_ && output_.takes_any_order(); }

  /// It may have the memory that the feed has left, or a little if the feed is yet to be pulled.
  void prepare_output() {
    Host& host = run_.host;
    const u64 bytes = job_.input.catalog.total_bytes();
    const bool is_fed = encoded_ || files_;
    const u64 taken =
        output_.prepare({.bytes = bytes,
                         .is_large = host.is_large(bytes),
                         .threads = is_fed ? host.workers.load() : 1,
                         .spare_memory = is_fed ? host.spare_memory.load() : host.memory / 8});
    if (is_fed) host.spare_memory -= taken;
    fixed_memory_ += taken;
  }

  void append(u64 file, Bytes bytes) { wrap_ ? wrap_->write(bytes) : output_.write(file, bytes); }

  void append(u64 file, RecordRun run) {
    if (!workers_may_write()) return run.write([&](Bytes bytes) { append(file, bytes); });
    const u64 start = output_.reserve(file, run.size);
    encoded_->delegate([this, file, start, shared = std::make_shared<RecordRun>(std::move(run))] {
      u64 offset = start;
      shared->write([&](Bytes bytes) {
        output_.write_at(file, std::exchange(offset, offset + bytes.size()), bytes);
      });
    });
  }

  /// Whatever the writer did, no output is kept from an input that fails its checks.
  void check_input() {
    ranges_.reset();
    if ((records_ && !records_->has_given_all()) || (files_ && files_->next())) {
      weightmill::fail(WM_FAULT, "the writer stopped before the end of its input");
    }
    if (files_) files_->drain();
    if (!traits_.empty()) check_links();
    if (writer_.needs == WM_NEEDS_FILE_RANGES && !has_digests_)
      hash_files(Digests::Purpose::kCheck);
    if (export_) export_->check_files_without_checksums(fixed_memory_);
    job_.input.finish();
  }

  /// A pipe gives its digests only after the links are chosen.
  void check_links() {
    Catalog& catalog = job_.input.catalog;
    for (u64 file = 0; file < catalog.files.size(); ++file) {
      catalog.files[file].sha256 = files_->digests()[file];
    }
    for (const auto& [path, traits] : restorable_traits(catalog)) {
      if (traits.link == traits_.at(path).link) continue;
      damaged("the link ", quote(path), " would lead to other bytes than the archive has for it");
    }
  }

  void hash_files(Digests::Purpose purpose) {
    run_.begin("hashing", job_.input.catalog.total_bytes());
    FileFeed feed(job_.input, {.purpose = purpose, .fixed_memory = fixed_memory_}, run_);
    feed.drain();
    for (u64 file = 0; file < feed.digests().size(); ++file) {
      job_.input.catalog.files[file].sha256 = feed.digests()[file];
    }
    has_digests_ = true;
  }

  static void require_need(bool declared, const char* function) {
    if (!declared)
      weightmill::fail(WM_FAULT, "the writer called ", function, " against its declared needs");
  }

  static wm_status next(wm_call* call, wm_piece* out) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      std::optional<Piece> piece = self.feed_ ? self.feed_->next() : std::nullopt;
      while (piece && self.is_in_place_) piece = self.feed_->next();
      if (piece) to_plugin(wm_piece{0, piece->holds, wm::to_abi(piece->bytes), piece->kept}, out);
      return piece.has_value();
    });
  }

  static wm_status pull(wm_call* call, const wm_range* ranges, u64 count) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(!self.records_ && !self.files_, "pull");
      self.feed_ = nullptr;
      self.feed_ =
          &self.ranges_.emplace(self.job_.input, self.export_ ? &self.export_->tensors() : nullptr,
                                std::vector(ranges, ranges + count), self.fixed_memory_, self.run_);
      for (const Range& range : std::span(ranges, self.export_ ? count : 0)) {
        self.export_->note_pulled(range.index);
      }
    });
  }

  static wm_status alias(wm_call* call, u64 tensor, u64* first) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.export_.has_value(), "alias");
      *first = self.export_->alias_of(checked_index(tensor, self.export_->tensors().size()));
    });
  }

  static wm_status omit(wm_call* call, u64 tensor, const char* cause) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.export_.has_value(), "omit");
      self.export_->explain(checked_index(tensor, self.export_->tensors().size()), cause);
    });
  }

  static wm_status digest_files(wm_call* call) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.writer_.needs == WM_NEEDS_FILE_RANGES && !self.ranges_, "digest_files");
      self.hash_files(Digests::Purpose::kRecord);
    });
  }

  static wm_status manifest(wm_call* call, wm_bytes* out) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.records_ != nullptr, "manifest");
      *out = wm::to_abi(self.records_->manifest());
    });
  }

  static wm_status summary(wm_call* call, wm_bytes* out) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.records_ != nullptr, "summary");
      *out = wm::to_abi(self.records_->summary());
    });
  }

  static wm_status create(wm_call* call, const wm_file* file) {
    return serve<WriterCall>(
        call, [&](WriterCall& self) { self.output_.create(wm::from_abi(from_plugin(file))); });
  }

  static wm_status write(wm_call* call, u64 file, wm_bytes bytes) {
    return serve<WriterCall>(call,
                             [&](WriterCall& self) { self.append(file, wm::from_abi(bytes)); });
  }

  static wm_status write_kept(wm_call* call, u64 file, u64 count) {
    return serve<WriterCall>(call, [&](WriterCall& self) {
      require_need(self.encoded_.has_value(), "write_kept");
      for (RecordRun& run : self.encoded_->take_kept(count)) self.append(file, std::move(run));
    });
  }

  const WriteJob& job_;
  const wm_writer& writer_;
  Output& output_;
  Run& run_;
  u64 fixed_memory_;
  bool has_digests_ = false;
  bool is_in_place_ = false;
  TraitsByPath traits_;
  std::optional<WrapSink> wrap_;
  std::optional<Export> export_;
  std::optional<RecordFeed> encoded_;
  std::optional<FileFeed> files_;
  std::optional<RangeFeed> ranges_;
  Records* records_ = nullptr;
  Feed* feed_ = nullptr;
};

}  // namespace

Written write_output(const WriteJob& job, Output& output, Run& run) {
  Arena scratch;
  return WriterCall(job, output, scratch, run).write_all();
}

}  // namespace weightmill
