#include <charconv>
#include <optional>

#include "d7pdst.hpp"

namespace d7pdst {
namespace {

/// The feature space of the game that the format was made for.
constexpr std::uint32_t kGameFeatures = 8902;
constexpr std::uint32_t kGameActive = 135;
/// Where a training checkpoint keeps the network. What lies beside it is passed over.
constexpr std::string_view kCheckpointPrefix = "model.";

using Indexes = std::array<std::uint64_t, kTensorNames.size()>;

/// A list for a message, which stays short.
class NameList {
 public:
  void add(std::string_view name) {
    constexpr std::size_t kShown = 8;
    if (++count_ <= kShown) text_ += wm::cat(count_ > 1 ? ", '" : "'", name, "'");
    if (count_ == kShown + 1) text_ += ", ...";
  }
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] std::string text() const { return "[" + text_ + "]"; }

 private:
  std::string text_;
  std::size_t count_ = 0;
};

/// The network in a catalog, and every check that it must pass.
class Student {
 public:
  explicit Student(const wm::Writing& out) : out_(out), catalog_(out.catalog()) {
    file_ = catalog_.tensor(0).file;
    for (std::uint64_t i = 0; i < catalog_.tensor_count() && prefix_.empty(); ++i) {
      if (const wm::Tensor tensor = catalog_.tensor(i);
          tensor.name.starts_with(kCheckpointPrefix)) {
        prefix_ = kCheckpointPrefix;
        file_ = tensor.file;
      }
    }
    const bool is_checkpoint = std::string_view(catalog_.file(file_).reader) == "pytorch";
    must_declare_ = is_checkpoint && out.text("arch").empty();
  }

  void check_arch() const {
    const std::string_view given = out_.text("arch");
    const auto declared = attribute("arch");
    if (!declared && must_declare_) {
      wm::damaged("the checkpoint has no 'arch', and only the leaf student is exportable");
    }
    for (const std::string_view arch :
         {declared.value_or("leaf"), given.empty() ? "leaf" : given}) {
      if (arch != "leaf") wm::damaged("arch is '", arch, "': only the leaf student is exportable");
    }
    if (must_declare_ && prefix_.empty())
      wm::damaged("the checkpoint has no tensors under 'model'");
  }

  [[nodiscard]] Indexes find_tensors() const {
    constexpr std::uint64_t kAbsent = UINT64_MAX;
    Indexes indexes;
    indexes.fill(kAbsent);
    NameList missing;
    NameList extra;
    for (std::uint64_t i = 0; i < catalog_.tensor_count(); ++i) {
      const std::string_view path = catalog_.tensor(i).name;
      if (!path.starts_with(prefix_)) continue;
      const std::string_view name = path.substr(prefix_.size());
      const std::size_t slot = std::ranges::find(kTensorNames, name) - kTensorNames.begin();
      if (slot == indexes.size() || indexes[slot] != kAbsent) {
        extra.add(name);
      } else {
        indexes[slot] = i;
      }
    }
    for (std::uint64_t i = 0; i < catalog_.attribute_count() && !prefix_.empty(); ++i) {
      const wm::Attribute entry = catalog_.attribute(i);
      if (entry.file == file_ && entry.key.starts_with(prefix_)) {
        extra.add(entry.key.substr(prefix_.size()));
      }
    }
    for (std::size_t slot = 0; slot < indexes.size(); ++slot) {
      if (indexes[slot] == kAbsent) missing.add(kTensorNames[slot]);
    }
    if (!missing.empty() || !extra.empty()) {
      wm::damaged("the tensors are not the student's: missing ", missing.text(), ", extra ",
                  extra.text());
    }
    return indexes;
  }

  [[nodiscard]] Network network(const Indexes& indexes) const {
    // A bias is as long as its layer is wide.
    const auto width = [&](std::size_t slot) {
      const auto shape = catalog_.tensor(indexes[slot]).shape;
      return static_cast<std::uint32_t>(shape.empty() ? 0 : shape[0]);
    };
    check_outputs(width(5));
    if (!declared_number("active") && out_.integer("active") == 0) {
      wm::damaged("the input has no 'active', and its tensors cannot tell: give it with --set ",
                  "d7pdst.active=", kGameActive);
    }
    return {game_number("features", kGameFeatures), game_number("active", kGameActive),
            number("hidden", width(1)), number("mid", width(3))};
  }

 private:
  [[nodiscard]] std::optional<std::string_view> attribute(std::string_view key) const {
    for (std::uint64_t i = 0; i < catalog_.attribute_count(); ++i) {
      const wm::Attribute entry = catalog_.attribute(i);
      if (entry.file == file_ && entry.key == key) return entry.value;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::uint32_t> declared_number(std::string_view key) const {
    const auto text = attribute(key);
    if (!text) return std::nullopt;
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
    const std::string_view rest = text->substr(end - text->data());
    if (error != std::errc() || !(rest.empty() || rest == ".0")) {
      wm::damaged("'", key, "' is '", *text, "', not a whole number of 32 bits");
    }
    return value;
  }

  /// From the input or the parameter, which must agree where there are both.
  [[nodiscard]] std::uint32_t number(std::string_view key, std::uint32_t otherwise) const {
    const auto given = static_cast<std::uint32_t>(out_.integer(key));
    const auto declared = declared_number(key);
    if (given == 0) {
      if (!declared && must_declare_) wm::damaged("the checkpoint has no '", key, "'");
      return declared.value_or(otherwise);
    }
    if (declared && *declared != given) {
      wm::damaged("the input's '", key, "' is ", *declared, ", but d7pdst.", key, " is ", given);
    }
    return given;
  }

  [[nodiscard]] std::uint32_t game_number(std::string_view key, std::uint32_t in_game) const {
    const std::uint32_t value = number(key, in_game);
    if (value != in_game && out_.integer(key) == 0) {
      wm::damaged("the feature space differs from the game's: '", key, "' is ", value, ", not ",
                  in_game, "; for another game use --set d7pdst.", key, "=", value);
    }
    return value;
  }

  const wm::Writing& out_;
  wm::Catalog catalog_;
  std::string_view prefix_;
  std::uint64_t file_ = 0;  // whose attributes count
  /// A training checkpoint says what it is. Other formats may leave out what the shapes tell.
  bool must_declare_ = false;
};

bool is_integer(const wm::Type& type) {
  const char kind = wm::is(type, "bool") ? 'u' : type.name[0];
  const bool sized = wm::is(type, "bool") || wm::is(type, wm::cat(kind, 8 * type.block_bytes));
  return (kind == 'i' || kind == 'u') && sized && type.block_items == 1 && type.block_bytes <= 8;
}

/// The recipe's views make F32 of every float, but leave integers as they are.
std::vector<std::uint8_t> integers_as_f32(const wm::Type& type, wm::Bytes bytes) {
  const unsigned spare_bits = 64 - 8 * type.block_bytes;
  wm::Builder floats;
  for (wm::Cursor in(bytes); in.remaining() != 0;) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, in.take(type.block_bytes).data(), type.block_bytes);
    const std::int64_t extended = std::int64_t(bits << spare_bits) >> spare_bits;
    floats.u32(std::bit_cast<std::uint32_t>(type.name[0] == 'i' ? float(extended) : float(bits)));
  }
  return floats.release();
}

}  // namespace

void Writer::write(wm::Writing& out) {
  const wm::Catalog catalog = out.catalog();
  const Student student(out);
  student.check_arch();
  const Indexes indexes = student.find_tensors();
  const Network network = student.network(indexes);
  std::vector<wm::Range> ranges;
  for (std::size_t slot = 0; slot < indexes.size(); ++slot) {
    const wm::Tensor tensor = catalog.tensor(indexes[slot]);
    network.check_shape(slot, tensor.shape);
    if (!wm::is(tensor.type, kF32) && !is_integer(tensor.type)) {
      wm::damaged("tensor '", tensor.name, "' has the type ", tensor.type.name, ", not f32");
    }
    if (tensor.parts[0].size != 0) ranges.push_back({indexes[slot], 0, 0, tensor.parts[0].size});
  }

  Digest digest;
  const auto put = [&](wm::Bytes bytes) {
    digest.update(bytes);
    out.write(bytes);
  };
  wm::Builder text;
  text.put(kMagic).u32(kVersion).u32(network.features).u32(network.active).u32(network.hidden);
  put(text.u32(network.mid).u32(kOutputs).u32(kTensorNames.size()).bytes());
  out.pull(ranges);
  for (std::size_t slot = 0; slot < indexes.size(); ++slot) {
    const wm::Tensor tensor = catalog.tensor(indexes[slot]);
    text.clear();
    text.u32(std::uint32_t(kTensorNames[slot].size())).put(kTensorNames[slot]);
    text.u32(std::uint32_t(tensor.shape.size()));
    for (const std::uint64_t extent : tensor.shape) text.u32(std::uint32_t(extent));
    put(text.bytes());
    for (std::uint64_t done = 0; done < tensor.parts[0].size;) {
      const auto piece = out.next();
      if (!piece) wm::fail(WM_FAULT, "tensor '", tensor.name, "' ended before its shape did");
      if (is_integer(tensor.type)) {
        put(integers_as_f32(tensor.type, piece->bytes));
      } else {
        put(piece->bytes);
      }
      done += piece->bytes.size();
    }
  }
  out.write(wm::Builder().u64(digest.value()).bytes());
}

}  // namespace d7pdst
