// Readers of model files. A reader is a class with
//
//   static unsigned bid(std::string_view path, wm::Bytes head);
//   static void describe(const wm::Source&, wm::Description&);   or bool, where false declines
//   void link(const wm::Source&, wm::Linking&);                  optional
//   static void check(const wm::Call&, const wm::Source&);       optional, since 1.1
//   static constexpr unsigned kRevision = 1;                     optional, since 1.1
//
// One default-constructed object takes all the calls of link for one input.
#pragma once

#include <weightmill/sdk/catalog.hpp>
#include <weightmill/sdk/source.hpp>

namespace wm {

class Description : public Call {
 public:
  Description(wm_call* call, const wm_description* out) : Call(call), out_(out) {}

  void add(const Tensor& tensor) const {
    if ((tensor.flags & WM_TENSOR_HIDDEN) != 0) detail::require_1_1(call());
    const wm_tensor raw = to_abi(tensor);
    detail::check(out_->add_tensor(call(), &raw));
  }
  /// Adds a row-major tensor of one part.
  void add(Tensor tensor, std::uint64_t offset, std::uint64_t size) const {
    const Part part{"data", tensor.type.block_bytes != 0 ? tensor.type : kBytes, offset, size,
                    row_bytes(tensor.type, tensor.shape)};
    tensor.parts = {&part, 1};
    add(tensor);
  }
  void add(const Attribute& attribute) const {
    const wm_attribute raw = to_abi(attribute);
    detail::check(out_->add_attribute(call(), &raw));
  }
  /// Since 1.1. Names a tensor that cannot be given, or with no name the weights of the whole file.
  void omit(std::string_view tensor, const std::string& cause) const {
    detail::require_1_1(call());
    detail::check(out_->omit(call(), to_abi(tensor), cause.c_str()));
  }

 private:
  const wm_description* out_;
};

using Tile = wm_tile;

/// See wm_linking.
class Linking : public Call {
 public:
  Linking(wm_call* call, const wm_linking* linking) : Call(call), linking_(linking) {}

  [[nodiscard]] std::uint64_t file() const { return linking_->file; }
  [[nodiscard]] Catalog catalog() const { return {call(), linking_->catalog}; }
  /// A file's index, WM_FILE_MISSING or WM_FILE_NOT_WANTED.
  [[nodiscard]] std::uint64_t find(std::string_view path) const {
    std::uint64_t index = 0;
    detail::check(linking_->find(call(), to_abi(path), &index));
    return index;
  }
  void set_aside(std::uint64_t tensor) const { detail::check(linking_->set_aside(call(), tensor)); }

  // The rest is there since 1.1.
  void add(std::uint64_t file, const Tensor& tensor) const {
    detail::require_1_1(call());
    const wm_tensor raw = to_abi(tensor);
    detail::check(linking_->add_tensor(call(), file, &raw));
  }
  void add_tiled(const Tensor& tensor, std::span<const Tile> tiles) const {
    detail::require_1_1(call());
    const wm_tensor raw = to_abi(tensor);
    detail::check(linking_->add_tiled(call(), &raw, tiles.data(), tiles.size()));
  }
  void omit(std::string_view tensor, const std::string& cause) const {
    detail::require_1_1(call());
    detail::check(linking_->omit(call(), to_abi(tensor), cause.c_str()));
  }

 private:
  const wm_linking* linking_;
};

namespace detail {

template <class Reader>
wm_reader reader_table() {
  auto table = sized_struct<wm_reader>();
  table.bid = bid<Reader>;
  table.describe = [](wm_call* call, const wm_source* source, const wm_description* out) {
    Description description(call, out);
    return guard(call, [&] { return Reader::describe(Source(call, source), description); });
  };
  if constexpr (requires { &Reader::link; }) {
    table.link = [](wm_call* call, void** state, const wm_source* source, const wm_linking* raw) {
      Linking linking(call, raw);
      return guard_void(call, [&] {
        if (*state == nullptr) *state = new Reader();
        return static_cast<Reader*>(*state)->link(Source(call, source), linking);
      });
    };
    table.end_links = [](void* state) { delete static_cast<Reader*>(state); };
  }
  if constexpr (requires { Reader::kRevision; }) table.revision = Reader::kRevision;
  if constexpr (requires(const Call& call, const Source& source) { Reader::check(call, source); }) {
    table.check = [](wm_call* call, const wm_source* source) {
      return guard_void(call, [&] { return Reader::check(Call(call), Source(call, source)); });
    };
  }
  return table;
}

}  // namespace detail
}  // namespace wm
