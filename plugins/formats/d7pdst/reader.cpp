#include <charconv>

#include "d7pdst.hpp"

namespace d7pdst {
namespace {

constexpr std::uint64_t kDigestBytes = 8;
constexpr std::uint64_t kHeaderBytes = 36;
/// The header, the six names and shapes, and the digest.
constexpr std::uint64_t kFramingBytes = 178;

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
  return "0x" + std::string(digits.data() + digits.size() - end, '0').append(digits.data(), end);
}

Network read_header(wm::SourceCursor& in) {
  wm::Cursor header(in.take(kHeaderBytes));
  if (header.text(kMagic.size()) != kMagic) wm::damaged("not a D7PDST file: the magic is wrong");
  if (const std::uint32_t version = header.u32(); version != kVersion) {
    wm::damaged("D7PDST version ", version, " is not supported, only ", kVersion);
  }
  const Network network{header.u32(), header.u32(), header.u32(), header.u32()};
  check_outputs(header.u32());
  if (const std::uint32_t count = header.u32(); count != kTensorNames.size()) {
    wm::damaged("expected ", kTensorNames.size(), " tensors, got ", count);
  }
  return network;
}

std::uint64_t file_size(const Network& network) {
  // Each layer has a row of weights for each input, and a row of biases.
  const auto layer = [](std::uint64_t in, std::uint64_t out) { return (in + 1) * out; };
  const std::uint64_t parameters = wm::checked_add(
      wm::checked_add(layer(network.features, network.hidden), layer(network.hidden, network.mid)),
      layer(network.mid, kOutputs));
  return wm::checked_add(kFramingBytes, wm::checked_mul(parameters, kF32.block_bytes));
}

void read_tensor(wm::SourceCursor& in, const Network& network, std::size_t index,
                 const wm::Description& out) {
  const std::string_view name = kTensorNames[index];
  if (in.u32() != name.size() || in.text(name.size()) != name) {
    wm::damaged("tensor ", index, " is not named '", name, "'");
  }
  const std::uint32_t rank = in.u32();
  if (rank > 2) wm::damaged("tensor '", name, "' has ", rank, " dimensions");
  std::vector<std::uint64_t> shape(rank);
  for (std::uint64_t& extent : shape) extent = in.u32();
  network.check_shape(index, shape);

  const std::uint64_t size = wm::item_count(shape) * kF32.block_bytes;
  out.add({.name = name, .type = kF32, .shape = shape}, in.position(), size);
  in.skip(size);
}

void check_digest(const wm::Source& source) {
  constexpr std::uint64_t kBlock = std::uint64_t{1} << 20;
  wm::SourceCursor in(source);
  Digest digest;
  while (in.remaining() > kDigestBytes) {
    digest.update(in.take(std::min(kBlock, in.remaining() - kDigestBytes)));
  }
  if (const std::uint64_t stored = in.u64(); stored != digest.value()) {
    wm::damaged("the FNV-1a digest is ", hex(digest.value()), ", but the file says ", hex(stored));
  }
}

}  // namespace

unsigned Reader::bid(std::string_view path, wm::Bytes head) {
  if (wm::as_text(head).starts_with(kMagic)) return 100;
  return names::promises(path, ".d7pdst") ? 1 : 0;
}

void Reader::describe(const wm::Source& source, wm::Description& out) {
  wm::SourceCursor in(source);
  const Network network = read_header(in);
  if (const std::uint64_t size = file_size(network); size != source.size()) {
    wm::damaged(source.size() < size ? "truncated" : "too long", ": expected ", size,
                " bytes, found ", source.size());
  }
  for (std::size_t i = 0; i < kTensorNames.size(); ++i) read_tensor(in, network, i, out);
  check_digest(source);

  const auto add = [&](std::string_view key, std::uint32_t value) {
    out.add(wm::Attribute{key, wm::cat(value)});
  };
  add("features", network.features);
  add("active", network.active);
  add("hidden", network.hidden);
  add("mid", network.mid);
}

}  // namespace d7pdst
