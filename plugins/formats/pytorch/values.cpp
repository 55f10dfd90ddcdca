#include "values.hpp"

#include <array>

#include "support/names/names.hpp"

namespace pytorch {
namespace {

using pickle::Kind;
using pickle::Object;

constexpr std::size_t kMaxRank = 64;

struct TorchType {
  std::string_view global;
  wm::Type type;
};

/// The older types each have a class of storage. The newer are named by a dtype.
constexpr std::array<TorchType, 21> kTorchTypes{{
    {"torch.FloatStorage", {"f32", 4, 1}},
    {"torch.BFloat16Storage", {"bf16", 2, 1}},
    {"torch.HalfStorage", {"f16", 2, 1}},
    {"torch.DoubleStorage", {"f64", 8, 1}},
    {"torch.BoolStorage", {"bool", 1, 1}},
    {"torch.ByteStorage", {"u8", 1, 1}},
    {"torch.CharStorage", {"i8", 1, 1}},
    {"torch.ShortStorage", {"i16", 2, 1}},
    {"torch.IntStorage", {"i32", 4, 1}},
    {"torch.LongStorage", {"i64", 8, 1}},
    {"torch.ComplexFloatStorage", {"c64", 8, 1}},
    {"torch.ComplexDoubleStorage", {"c128", 16, 1}},
    {"torch.complex32", {"c32", 4, 1}},
    {"torch.uint16", {"u16", 2, 1}},
    {"torch.uint32", {"u32", 4, 1}},
    {"torch.uint64", {"u64", 8, 1}},
    {"torch.float8_e4m3fn", {"f8_e4m3", 1, 1}},
    {"torch.float8_e5m2", {"f8_e5m2", 1, 1}},
    {"torch.float8_e8m0fnu", {"f8_e8m0", 1, 1}},
    {"torch.float8_e4m3fnuz", {"f8_e4m3fnuz", 1, 1}},
    {"torch.float8_e5m2fnuz", {"f8_e5m2fnuz", 1, 1}},
}};

/// None stands for an item that is not there, so that a wrong structure fails the next test.
const Object& item(const Object& list, std::size_t index) {
  static const Object none{Kind::kNone};
  return index < list.items.size() ? *list.items[index] : none;
}

const Object& argument(const Object& call, std::size_t index) { return item(item(call, 1), index); }

std::uint64_t as_count(const Object& object, std::string_view name, const char* what) {
  if (object.kind != Kind::kInteger || object.number < 0) {
    wm::damaged("tensor '", name, "': ", what, " is not a whole number from 0 up");
  }
  return object.number;
}

std::vector<std::uint64_t> as_counts(const Object& list, std::string_view name, const char* what) {
  if (list.kind != Kind::kList || list.items.size() > kMaxRank) {
    wm::damaged("tensor '", name, "': its shape and strides are not lists of at most ", kMaxRank);
  }
  std::vector<std::uint64_t> counts;
  counts.reserve(list.items.size());
  for (const Object* element : list.items) counts.push_back(as_count(*element, name, what));
  return counts;
}

/// The arguments are (storage, offset, shape, strides, requires_grad, hooks), then a dtype in
/// version 3, then flags. A storage's id is ("storage", class, key, device, size).
std::optional<StorageView> rebuild(std::string_view function, const Object& arguments,
                                   std::string_view name) {
  const bool has_dtype = function == "torch._utils._rebuild_tensor_v3";
  if (!has_dtype && function != "torch._utils._rebuild_tensor_v2") return std::nullopt;
  const Object& id = item(item(arguments, 0), 0);
  if (item(arguments, 0).kind != Kind::kPersistent || item(id, 2).kind != Kind::kText) {
    wm::damaged("tensor '", name, "': it has no storage");
  }
  const Object& dtype = has_dtype ? item(arguments, 6) : item(id, 1);
  const auto* known = std::ranges::find(kTorchTypes, dtype.text, &TorchType::global);
  // The flags "neg" and "conj" mean that the values are not those in the storage.
  const bool flagged = !item(arguments, has_dtype ? 7 : 6).items.empty();
  if (known == kTorchTypes.end() || flagged) return std::nullopt;

  StorageView view{item(id, 2).text, known->type, as_count(item(arguments, 1), name, "its offset"),
                   as_counts(item(arguments, 2), name, "a dimension"),
                   as_counts(item(arguments, 3), name, "a stride")};
  if (view.shape.size() != view.strides.size()) {
    wm::damaged("tensor '", name, "': it has ", view.shape.size(), " dimensions but ",
                view.strides.size(), " strides");
  }
  return view;
}

std::string truth(bool value) { return value ? "true" : "false"; }

/// The first eight bytes of a bytes object. Protocol 2 writes one as text to encode as Latin-1.
std::string leading_bytes(const Object& object) {
  constexpr std::size_t kCount = 8;
  if (maker(object) != "_codecs.encode") return object.text.substr(0, kCount);
  std::string bytes;
  wm::Cursor utf8(wm::as_bytes(argument(object, 0).text));
  while (utf8.remaining() != 0 && bytes.size() < kCount) {
    const std::uint8_t lead = utf8.u8();
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (utf8.u8() & 0x3F));
  }
  return bytes;
}

/// A call of scalar(dtype(code), bytes).
std::optional<std::string> numpy_scalar(const Object& call) {
  const std::string_view code = argument(argument(call, 0), 0).text;
  const std::string bytes = leading_bytes(argument(call, 1));
  wm::Cursor value(wm::as_bytes(bytes), "a NumPy scalar");
  if (code == "i8") return names::number_text(std::int64_t(value.u64()));
  if (code == "i4") return names::number_text(std::int64_t(std::int32_t(value.u32())));
  if (code == "f8") return names::number_text(std::bit_cast<double>(value.u64()));
  if (code == "f4") return names::number_text(double(std::bit_cast<float>(value.u32())));
  if (code == "b1") return truth(value.u8() != 0);
  return std::nullopt;
}

}  // namespace

std::string_view maker(const Object& object) {
  if (object.kind != Kind::kCall || item(object, 0).kind != Kind::kGlobal) return {};
  return item(object, 0).text;
}

std::optional<StorageView> as_tensor(const Object& object, std::string_view name) {
  const Object& tensor =
      maker(object).starts_with("torch._utils._rebuild_parameter") ? argument(object, 0) : object;
  // A subclass, or a tensor with attributes: (function, class, its arguments, state).
  if (maker(tensor) == "torch._tensor._rebuild_from_type_v2") {
    return rebuild(argument(tensor, 0).text, argument(tensor, 2), name);
  }
  return rebuild(maker(tensor), item(tensor, 1), name);
}

std::optional<std::string> as_scalar(const Object& object) {
  if (object.kind == Kind::kText) return object.text;
  if (object.kind == Kind::kBool) return truth(object.number != 0);
  if (object.kind == Kind::kInteger) return names::number_text(object.number);
  if (object.kind == Kind::kFloat) return names::number_text(std::bit_cast<double>(object.number));
  if (maker(object).starts_with("numpy.") && maker(object).ends_with(".multiarray.scalar")) {
    return numpy_scalar(object);
  }
  return std::nullopt;
}

}  // namespace pytorch
