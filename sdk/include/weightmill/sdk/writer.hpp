// Writers. A writer is a class with
//
//   static void write(wm::Writing&);
#pragma once

#include <weightmill/sdk/catalog.hpp>

#include <optional>

namespace wm {

struct Piece {
  Range holds;
  Bytes bytes;  ///< Valid until the next piece is asked for.
};

/// See wm_writing.
class Writing : public Call {
 public:
  Writing(wm_call* call, const wm_writing* writing) : Call(call), writing_(writing) {}

  [[nodiscard]] Catalog catalog() const { return {call(), writing_->catalog}; }

  /// The codec around the output, or empty, and one of its integer values.
  [[nodiscard]] std::string_view wrap() const { return writing_->wrap ? writing_->wrap : ""; }
  [[nodiscard]] std::optional<std::int64_t> wrap_integer(std::string_view name) const {
    for (const wm_value* given : std::span(writing_->wrap_values, writing_->wrap_value_count)) {
      if (given->name == name) return given->integer;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Piece> next() const {
    std::uint64_t kept = 0;
    return next_or_kept(kept);
  }
  /// For WM_WRITER_GATHERS. See wm_piece for `kept`, which a host before 1.1 leaves at 0.
  [[nodiscard]] std::optional<Piece> next_or_kept(std::uint64_t& kept) const {
    auto piece = detail::sized_struct<wm_piece>();
    const wm_status status = writing_->next(call(), &piece);
    if (status == WM_DECLINED) return std::nullopt;
    detail::check(status);
    kept = piece.kept;
    return Piece{piece.holds, from_abi(piece.bytes)};
  }
  void pull(std::span<const Range> ranges) const {
    detail::check(writing_->pull(call(), ranges.data(), ranges.size()));
  }
  void digest_files() const { detail::check(writing_->digest_files(call())); }
  [[nodiscard]] Bytes manifest() const { return get(writing_->manifest); }
  [[nodiscard]] Bytes summary() const { return get(writing_->summary); }

  void create(const File& file) const {
    const wm_file raw = to_abi(file);
    detail::check(writing_->create(call(), &raw));
  }
  void write(Bytes bytes, std::uint64_t file = 0) const {
    detail::check(writing_->write(call(), file, to_abi(bytes)));
  }

  // The rest is there since 1.1.
  [[nodiscard]] std::uint64_t alias(std::uint64_t tensor) const {
    detail::require_1_1(call());
    std::uint64_t first = 0;
    detail::check(writing_->alias(call(), tensor, &first));
    return first;
  }
  void omit(std::uint64_t tensor, const char* cause) const {
    detail::require_1_1(call());
    detail::check(writing_->omit(call(), tensor, cause));
  }
  void write_kept(std::uint64_t count, std::uint64_t file = 0) const {
    detail::require_1_1(call());
    detail::check(writing_->write_kept(call(), file, count));
  }

 private:
  Bytes get(wm_status (*getter)(wm_call*, wm_bytes*)) const {
    wm_bytes bytes{};
    detail::check(getter(call(), &bytes));
    return from_abi(bytes);
  }

  const wm_writing* writing_;
};

/// See wm_writer.
struct WriterInfo {
  std::uint32_t needs = WM_NEEDS_TENSORS;
  bool writes_folder = false;
  std::uint64_t memory = 0;
  std::uint64_t flags = 0;  ///< Since 1.1.
};

namespace detail {

template <class Writer, bool kIsForOneModel>
wm_status run_writer(wm_call* call, const wm_writing* raw) {
  Writing writing(call, raw);
  return guard_void(call, [&] {
    if constexpr (kIsForOneModel) require_1_1(call);  // An older host would mix weight sets.
    return Writer::write(writing);
  });
}

template <class Writer>
wm_writer writer_table(const WriterInfo& info) {
  auto table = sized_struct<wm_writer>();
  table.needs = info.needs;
  table.writes_folder = info.writes_folder ? 1 : 0;
  table.memory = info.memory;
  table.flags = info.flags;
  const bool is_for_one_model = (info.flags & WM_WRITER_ONE_MODEL) != 0;
  table.write = is_for_one_model ? run_writer<Writer, true> : run_writer<Writer, false>;
  return table;
}

}  // namespace detail
}  // namespace wm
