// Weights and small models, from which the seeds are made.
#include <cmath>
#include <random>

#include "harness.hpp"
#include "model/open/base_finder.hpp"
#include "support/minifloat/minifloat.hpp"

namespace fuzz {
namespace {

void put_float(std::string_view type, float value, wm::Builder& out) {
  const std::uint16_t half = minifloat::to_f16(value);
  if (type == "f32") {
    out.u32(minifloat::bits_of(value));
  } else if (type == "bf16") {
    out.u16(minifloat::to_bf16(value));
  } else if (type == "f16") {
    out.u16(half);
  } else if (type.starts_with("f8_e4m3")) {
    out.u8(static_cast<std::uint8_t>((half >> 8 & 0x80) | (half >> 7 & 0x7F)));
  } else {
    out.u8(static_cast<std::uint8_t>(half >> 8));
  }
}

Data sample_model(bool is_tuned) {
  constexpr std::string_view kHeader =
      R"({"a":{"dtype":"BF16","shape":[16,32],"data_offsets":[0,1024]},)"
      R"("b":{"dtype":"F32","shape":[8],"data_offsets":[1024,1056]},)"
      R"("c":{"dtype":"I8","shape":[2,32],"data_offsets":[1056,1120]},"__metadata__":{"k":"v"}})";
  Data matrix = weights({"bf16", 2, 1}, 16, 32, 1);
  if (is_tuned) matrix[100] ^= 1;
  wm::Builder out;
  out.u64(kHeader.size()).put(kHeader).put(matrix);
  return out.put(weights({"f32", 4, 1}, 1, 8, 2)).put(weights({"i8", 1, 1}, 2, 32, 3)).release();
}

}  // namespace

Data weights(Type type, u64 rows, u64 row_blocks, u64 seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  const auto draw = [&](u64 count) {
    std::vector<float> values(count);
    for (float& value : values) value = normal(random);
    return values;
  };
  const std::string_view name = type.name;
  const bool is_float = name == "f32" || name == "bf16" || name == "f16" || name.starts_with("f8_");
  const std::vector<float> columns = draw(row_blocks);
  const std::vector<float> means = draw(type.block_bytes);
  const float shared = seed % 2 == 0 ? 0 : 4;  // A mean of rank 1.

  wm::Builder out;
  for (const float row : draw(rows)) {
    for (const float column : columns) {
      const float scale = std::exp((row + column) / 2);
      if (is_float) {
        put_float(name, 0.02F * (scale * normal(random) + shared * row * column), out);
        continue;
      }
      // Any other block: each of its bytes stays near a value of its own.
      for (const float mean : means) {
        out.u8(static_cast<std::uint8_t>(std::lround(48 + 8 * mean + 4 * scale * normal(random))));
      }
    }
  }
  return out.release();
}

std::string sample_folder() {
  std::string folder = scratch_path("sample");
  if (make_folders(join_path(folder, "sub/hollow"))) {
    write_file(join_path(folder, "model.safetensors"), sample_model(true));
    write_file(join_path(folder, "sub/copy.safetensors"), sample_model(true));
    write_file(join_path(folder, "sub/twin.safetensors"), sample_model(false));
    write_file(join_path(folder, "config.json"), data_of(std::string(100, ' ') + "{}"));
    write_file(join_path(folder, "empty"), {});
  }
  return folder;
}

const std::shared_ptr<const BaseModel>& sample_base() {
  static const auto base = [] {
    const std::string path = scratch_path("base.safetensors");
    write_file(path, sample_model(false));
    return BaseFinder({}, nullptr, session()).open({path}, false);
  }();
  return base;
}

}  // namespace fuzz
