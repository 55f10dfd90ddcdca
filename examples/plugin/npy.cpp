// A reader and a writer of NumPy's .npy files: a magic string, a version, a Python dictionary such
// as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } behind its length, then the values.
#include <weightmill/plugin.hpp>

#include <array>
#include <charconv>

namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";
constexpr std::uint64_t kLongestHeader = 1 << 20;

struct Dtype {
  std::string_view descr;
  wm::Type type;
};

constexpr std::array<Dtype, 12> kDtypes{{{"'<f2'", {"f16", 2, 1}},
                                         {"'<f4'", {"f32", 4, 1}},
                                         {"'<f8'", {"f64", 8, 1}},
                                         {"'|i1'", {"i8", 1, 1}},
                                         {"'<i2'", {"i16", 2, 1}},
                                         {"'<i4'", {"i32", 4, 1}},
                                         {"'<i8'", {"i64", 8, 1}},
                                         {"'|u1'", {"u8", 1, 1}},
                                         {"'<u2'", {"u16", 2, 1}},
                                         {"'<u4'", {"u32", 4, 1}},
                                         {"'<u8'", {"u64", 8, 1}},
                                         {"'|b1'", {"bool", 1, 1}}}};

/// The rest of the header from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = wm::cat('\'', key, "': ");
  const std::size_t at = header.find(label);
  if (at == std::string_view::npos) wm::damaged("the header has no '", key, "'");
  return header.substr(at + label.size());
}

std::vector<std::uint64_t> parse_shape(std::string_view text) {
  std::vector<std::uint64_t> shape;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of("(, "), text.size()));
    if (text.starts_with(')')) return shape;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) wm::damaged("the shape is not a tuple of sizes");
    text.remove_prefix(end - text.data());
  }
}

struct Reader {
  static unsigned bid(std::string_view /*path*/, wm::Bytes head) {
    return wm::as_text(head).starts_with(kMagic) ? 100 : 0;
  }

  // A reader only says where the values lie. The host keeps every other byte as it is.
  static bool describe(const wm::Source& source, wm::Description& out) {
    wm::SourceCursor in(source, kMagic.size());
    const std::uint64_t length = in.u16() == 1 ? in.u16() : in.u32();  // By the version.
    if (length > kLongestHeader) wm::damaged("the header claims ", length, " bytes");
    const std::string_view header = in.text(length);

    const auto* dtype = std::ranges::find_if(kDtypes, [&](const Dtype& known) {
      return value_of(header, "descr").starts_with(known.descr);
    });
    if (dtype == kDtypes.end()) return false;  // Packed all the same, as plain bytes.
    const std::vector<std::uint64_t> shape = parse_shape(value_of(header, "shape"));
    std::vector<std::uint64_t> strides;
    if (value_of(header, "fortran_order").starts_with("True")) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        strides.push_back(axis == 0 ? 1 : wm::checked_mul(strides.back(), shape[axis - 1]));
      }
    }
    std::string_view name = source.path();
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    out.add({.name = name, .type = dtype->type, .shape = shape, .strides = strides}, in.position(),
            wm::checked_mul(wm::item_count(shape), dtype->type.block_bytes));
    return true;
  }
};

wm::Builder header_of(const wm::Tensor& tensor) {
  const auto* dtype = std::ranges::find_if(
      kDtypes, [&](const Dtype& known) { return wm::is(tensor.type, known.type); });
  if (dtype == kDtypes.end()) {
    wm::fail(WM_USAGE, "NumPy has no type for the ", tensor.type.name, " tensor '", tensor.name,
             "'; put the view 'cast' or 'dequantize' in the recipe");
  }
  std::string text = wm::cat("{'descr': ", dtype->descr, ", 'fortran_order': False, 'shape': (");
  for (const std::uint64_t extent : tensor.shape) text += wm::cat(extent, ", ");
  text += "), }";
  text.append(-(kMagic.size() + 4 + text.size() + 1) % 64, ' ') += '\n';  // Aligns the values.
  return wm::Builder().put(kMagic).u16(1).u16(static_cast<std::uint16_t>(text.size())).put(text);
}

struct Writer {
  // A writer asks for the bytes that it wants, and the host works ahead on all cores.
  static void write(wm::Writing& out) {
    const wm::Catalog catalog = out.catalog();
    std::vector<wm::Builder> headers;
    std::vector<wm::Range> ranges;
    for (std::uint64_t index = 0; index < catalog.tensor_count(); ++index) {
      const wm::Tensor tensor = catalog.tensor(index);
      const wm::Bytes header = headers.emplace_back(header_of(tensor)).bytes();
      const std::uint64_t size = tensor.parts[0].size;
      out.create({.path = wm::cat(tensor.name, kSuffix), .size = header.size() + size});
      if (size == 0) out.write(header, index);
      ranges.push_back({index, 0, 0, size});
    }
    out.pull(ranges);
    while (const auto piece = out.next()) {
      const std::uint64_t index = piece->holds.index;
      if (piece->holds.offset == 0) out.write(headers[index].bytes(), index);
      out.write(piece->bytes, index);
    }
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("npy", "NumPy's .npy files, one for each tensor")
                       .reader<Reader>()
                       .writer<Writer>({.needs = WM_NEEDS_TENSORS, .writes_folder = true}))
