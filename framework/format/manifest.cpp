#include "format/manifest.hpp"

#include <utility>

#include "base/limits.hpp"
#include "format/extensions.hpp"
#include "loader/plugin.hpp"

namespace weightmill {
namespace {

// A tensor's flags in the manifest.
constexpr u64 kInnermostFirst = 1;
constexpr u64 kSetAside = 2;
constexpr u64 kStrided = 4;
constexpr u64 kHidden = 8;

Manifest read_start(wm::Cursor& in, Bytes bytes) {
  Manifest manifest;
  manifest.layout = read_layout(in, manifest.catalog);
  manifest.layout_hash = xxh3(bytes.first(in.position()));
  return manifest;
}

void write_type(const Type& type, wm::Builder& out) {
  out.sized(type.name).varint(type.block_bytes).varint(type.block_items);
}

/// Parts mostly follow one another, so each offset is stored as its distance from the last end.
void write_tensor(const TensorEntry& tensor, u64& last_end, wm::Builder& out) {
  out.sized(tensor.name).varint(tensor.file);
  out.varint(((tensor.flags & WM_TENSOR_INNERMOST_FIRST) ? kInnermostFirst : 0) |
             (tensor.standing >= Standing::kAside ? kSetAside : 0) |
             (tensor.strides.empty() ? 0 : kStrided) |
             (tensor.standing == Standing::kHidden ? kHidden : 0));
  write_type(tensor.type, out);
  out.sized(tensor.label).varint(tensor.shape.size());
  for (const u64 extent : tensor.shape) out.varint(extent);
  for (const u64 stride : tensor.strides) out.varint(stride);
  out.varint(tensor.parts.size());
  for (const wm::Part& part : tensor.parts) {
    out.sized(part.name);
    write_type(part.type, out);
    out.varint(part.offset - last_end).varint(part.size).varint(part.row_bytes);
    last_end = part.offset + part.size;
  }
}

void read_tensor(wm::Cursor& in, u64& last_end, Catalog& catalog) {
  std::deque<std::string> strings;
  const auto read_string = [&] { return strings.emplace_back(wm::as_text(in.sized())).c_str(); };
  const auto read_u32 = [&] {
    return static_cast<std::uint32_t>(in.varint(UINT32_MAX, "a block"));
  };
  const auto read_type = [&] { return Type{read_string(), read_u32(), read_u32()}; };

  wm::Tensor tensor{wm::as_text(in.sized())};
  tensor.file = in.varint();
  const u64 flags = in.varint(kInnermostFirst | kSetAside | kStrided | kHidden, "a tensor's flags");
  tensor.flags = (flags & kInnermostFirst) ? WM_TENSOR_INNERMOST_FIRST : 0;
  if (flags & kHidden) tensor.flags |= WM_TENSOR_HIDDEN;
  tensor.type = read_type();
  tensor.label = read_string();
  std::vector<u64> shape(in.varint(limits::kRank, "a tensor's rank"));
  std::vector<u64> strides((flags & kStrided) ? shape.size() : 0);
  for (u64& extent : shape) extent = in.varint();
  for (u64& stride : strides) stride = in.varint();
  std::vector<wm::Part> parts(in.varint(limits::kParts, "the number of a tensor's parts"));
  for (wm::Part& part : parts) {
    part = {read_string(), read_type(), last_end + in.varint(), in.varint(), in.varint()};
    last_end = part.offset + part.size;
  }
  tensor.shape = shape;
  tensor.strides = strides;
  tensor.parts = parts;
  catalog.add_tensor(tensor, (flags & kSetAside) != 0 ? Standing::kAside : Standing::kPlain);
}

void write_verdicts(const Catalog& catalog, wm::Builder& out) {
  for (const FileEntry& file : catalog.files) {
    out.u32(file.verdict.judges).varint(file.verdict.omitted.size());
    for (const auto& [tensor, cause] : file.verdict.omitted) out.sized(tensor).sized(cause);
  }
}

void read_verdicts(wm::Cursor& in, Catalog& catalog) {
  u64 total = 0;
  for (FileEntry& file : catalog.files) {
    file.verdict.judges = in.u32();
    for (u64 left = in.varint(); left > 0; --left) {
      check_limit(++total, limits::kTensors, "the number of tensors that are left out");
      file.verdict.omitted.push_back(
          {std::string(wm::as_text(in.sized())), std::string(wm::as_text(in.sized()))});
    }
  }
}

// The checks are noise and the depths are not, so each has a run of its own to compress in.
void write_pins(const std::vector<Pin>& pins, wm::Builder& out) {
  out.varint(pins.size());
  for (const Pin& pin : pins) out.u32(pin.check);
  for (const Pin& pin : pins) out.u8(pin.depth);
}

void read_pins(wm::Cursor& in, std::vector<Pin>& pins) {
  const u64 count = in.varint(limits::kChunks, "the number of records");
  wm::Cursor checks(in.take(sizeof(Pin::check) * count));
  for (const std::uint8_t depth : in.take(count)) pins.push_back({checks.u32(), depth});
}

void write_states(const Sha256States& all, u64 file_count, wm::Builder& out) {
  for (u64 file = 0; file < file_count; ++file) {
    const auto found = all.find(file);
    out.varint(found != all.end() ? found->second.size() : 0);
    if (found == all.end()) continue;
    u64 last = 0;
    for (const Sha256State& state : found->second) {
      out.varint(state.offset - std::exchange(last, state.offset));
      for (const std::uint32_t word : state.words) out.u32(word);
      out.put(Bytes(state.pending).first(state.offset % Sha256State::kBlockBytes));
    }
  }
}

void read_states(wm::Cursor& in, const Catalog& catalog, Sha256States& all) {
  for (u64 file = 0; file < catalog.files.size(); ++file) {
    const u64 size = catalog.files[file].size;
    u64 last = 0;
    for (u64 left = in.varint(); left > 0; --left) {
      Sha256State state{last + in.varint(size - last, "the distance to a SHA-256 state")};
      if (state.offset == last || state.offset == size) damaged("a SHA-256 state is out of place");
      for (std::uint32_t& word : state.words) word = in.u32();
      wm::copy(in.take(state.offset % Sha256State::kBlockBytes), state.pending);
      last = all[file].emplace_back(state).offset;
    }
  }
}

void read_base_readers(wm::Cursor& in, Names& readers) {
  for (u64 left = in.varint(limits::kFiles, "the number of plugins"); left > 0; --left) {
    if (!is_plugin_name(readers.emplace_back(wm::as_text(in.sized())))) {
      damaged("a reader's name is invalid");
    }
  }
}

bool read_summary_extension(Tag tag, wm::Cursor& in, Manifest& summary) {
  if (tag == Tag::kPins) read_pins(in, summary.outcome.pins);
  if (tag == Tag::kSha256States) read_states(in, summary.catalog, summary.outcome.states);
  if (tag == Tag::kBaseReaders) read_base_readers(in, summary.outcome.needs.base_readers);
  return tag == Tag::kPins || tag == Tag::kSha256States || tag == Tag::kBaseReaders;
}

}  // namespace

std::vector<std::uint8_t> write_manifest(const Catalog& catalog, const Layout& layout) {
  wm::Builder out;
  write_layout(catalog, layout, out);
  for (const FileEntry& file : catalog.files) out.sized(file.reader);
  out.varint(catalog.tensors.size());
  u64 last_end = 0;
  for (const TensorEntry& tensor : catalog.tensors) write_tensor(tensor, last_end, out);
  out.varint(catalog.attributes.size());
  for (const AttributeEntry& attribute : catalog.attributes) {
    out.varint(attribute.file).sized(attribute.key).sized(attribute.value);
  }
  ExtensionWriter extensions;
  write_verdicts(catalog, extensions[Tag::kVerdicts]);
  extensions.write(out);
  return out.release();
}

Manifest read_manifest(Bytes bytes) {
  wm::Cursor in(bytes, "the manifest");
  Manifest manifest = read_start(in, bytes);
  Catalog& catalog = manifest.catalog;
  for (FileEntry& file : catalog.files) file.reader = wm::as_text(in.sized());
  u64 last_end = 0;
  for (u64 left = in.varint(limits::kTensors, "the number of tensors"); left > 0; --left) {
    read_tensor(in, last_end, catalog);
  }
  for (u64 left = in.varint(limits::kAttributes, "the number of attributes"); left > 0; --left) {
    wm::Attribute attribute;
    attribute.file = in.varint();
    attribute.key = wm::as_text(in.sized());
    attribute.value = wm::as_text(in.sized());
    catalog.add_attribute(attribute);
  }
  if (manifest.layout.version > 1) {
    read_extensions(in, [&](Tag tag, wm::Cursor& body) {
      if (tag == Tag::kVerdicts) read_verdicts(body, catalog);
      return tag == Tag::kVerdicts;
    });
  }
  in.expect_end();
  return manifest;
}

std::vector<std::uint8_t> write_summary(const Catalog& catalog, const Layout& layout,
                                        const Outcome& outcome) {
  const Needs& needs = outcome.needs;
  wm::Builder out;
  write_layout(catalog, layout, out);
  for (const FileEntry& file : catalog.files) out.put(file.sha256.value());
  out.varint(needs.steps.size());
  for (const auto& [name, wire_version] : needs.steps) out.sized(name).varint(wire_version);
  out.varint(needs.base_files.size());
  for (const FileEntry& file : needs.base_files) {
    out.sized(file.path).varint(file.size).put(file.sha256.value());
  }
  ExtensionWriter extensions;
  write_pins(outcome.pins, extensions[Tag::kPins]);
  if (!outcome.states.empty()) {
    write_states(outcome.states, catalog.files.size(), extensions[Tag::kSha256States]);
  }
  if (!needs.base_readers.empty()) extensions[Tag::kBaseReaders].varint(needs.base_readers.size());
  for (const std::string& name : needs.base_readers) extensions[Tag::kBaseReaders].sized(name);
  extensions.write(out);
  return out.release();
}

Manifest read_summary(Bytes bytes) {
  wm::Cursor in(bytes, "the summary");
  Manifest summary = read_start(in, bytes);
  Needs& needs = summary.outcome.needs;
  for (FileEntry& file : summary.catalog.files) file.sha256 = read_digest(in);
  for (u64 left = in.varint(limits::kFiles, "the number of plugins"); left > 0; --left) {
    const std::string name(wm::as_text(in.sized()));
    if (!is_plugin_name(name)) damaged("a step's name is invalid");
    needs.steps[name] = static_cast<std::uint32_t>(in.varint(UINT32_MAX, "a wire version"));
  }
  for (u64 left = in.varint(limits::kFiles, "the number of base files"); left > 0; --left) {
    FileEntry file{std::string(wm::as_text(in.sized())), in.varint()};
    file.sha256 = read_digest(in);
    needs.base_files.push_back(std::move(file));
  }
  if (summary.layout.version > 1) {
    read_extensions(
        in, [&](Tag tag, wm::Cursor& body) { return read_summary_extension(tag, body, summary); });
  }
  in.expect_end();
  return summary;
}

}  // namespace weightmill
