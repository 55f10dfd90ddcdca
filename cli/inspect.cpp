#include <fmt/format.h>

#include <numeric>

#include "category.hpp"
#include "command.hpp"
#include "table.hpp"

namespace weightmill::cli {
namespace {

std::vector<u64> written_shape(const TensorInfo& tensor) {
  return tensor.innermost_first ? std::vector(tensor.shape.rbegin(), tensor.shape.rend())
                                : tensor.shape;
}

Json tensor_row(const TensorInfo& tensor) {
  const u64 items = wm::item_count(tensor.shape);
  // The scripts that read these rows expect the block keys for Q4_K and null for all else.
  constexpr u64 kNibbleBytes = 128;
  const bool has_blocks = tensor.label == "Q4_K" && tensor.block_items != 0;
  const u64 blocks = has_blocks ? items / tensor.block_items : 0;
  const auto of_blocks = [&](u64 value) { return has_blocks ? Json(value) : Json(); };
  return {{"name", valid_utf8(tensor.name)},
          {"shape", written_shape(tensor)},
          {"dtype", valid_utf8(tensor.label)},
          {"n_elements", items},
          {"n_blocks", of_blocks(blocks)},
          {"block_size_elements", of_blocks(tensor.block_items)},
          {"data_offset", tensor.parts.front().offset},
          {"raw_size_bytes", tensor.size},
          {"ints_size_bytes", of_blocks(blocks * kNibbleBytes)},
          {"scales_size_bytes", of_blocks(tensor.size - blocks * kNibbleBytes)},
          {"tensor_category", tensor_category(tensor.name)},
          {"file", valid_utf8(tensor.file)}};
}

Json model_json(const Model& model, Json tensors) {
  Json archives = Json::array();
  for (const ArchiveInfo& archive : model.archives()) {
    Json plugins = Json::array();
    for (const PluginNeed& need : archive.plugins) {
      plugins.push_back({{"name", need.name},
                         {"wire_version", need.wire_version},
                         {"installed", need.installed}});
    }
    archives.push_back({{"path", valid_utf8(archive.path)},
                        {"format", archive.format},
                        {"size", archive.size},
                        {"volume", archive.volume ? Json{{"index", archive.volume->index},
                                                         {"count", archive.volume->count}}
                                                  : Json()},
                        {"plugins", plugins},
                        {"base", files_json(archive.base)},
                        {"family", texts_json(archive.family)}});
  }
  Json attributes = Json::array();
  for (const AttributeInfo& attribute : model.attributes()) {
    attributes.push_back({{"file", valid_utf8(attribute.file)},
                          {"key", valid_utf8(attribute.key)},
                          {"value", valid_utf8(attribute.value)}});
  }
  return {{"archives", archives},
          {"files", files_json(model.files())},
          {"attributes", attributes},
          {"tensors", std::move(tensors)},
          {"omitted", omitted_json(model.omitted())}};
}

std::string archive_text(const ArchiveInfo& archive) {
  std::string text = fmt::format("{}: {} archive, {}", printable(archive.path), archive.format,
                                 format_size(archive.size));
  if (archive.volume)
    text += cat(", volume ", archive.volume->index, " of ", archive.volume->count);
  Names plugins;
  for (const PluginNeed& need : archive.plugins) {
    const std::string kind = need.wire_version != 0 ? cat(" v", need.wire_version) : " (reader)";
    plugins.push_back(cat(need.name, kind, need.installed ? "" : " (NOT INSTALLED)"));
  }
  if (!plugins.empty()) text += "\n  needs the plugins " + join(plugins);
  if (!archive.family.empty()) text += "\n  needs of its family: " + quote_all(archive.family);
  for (const FileInfo& file : archive.base) {
    text += cat(archive.family.empty() ? "\n  needs --base: " : "\n  borrows from: ",
                printable(file.path), ", ", format_size(file.size), ", SHA-256 ", file.sha256);
  }
  return text + "\n\n";
}

class Totals {
 public:
  void add(const std::string& key, const TensorInfo& tensor) {
    Sum& sum = sums_[key];
    sum = {sum.tensors + 1, sum.items + wm::item_count(tensor.shape), sum.bytes + tensor.size};
    bytes_ += tensor.size;
  }

  /// The largest first, and the smallest together if there are many.
  [[nodiscard]] std::string text(const char* heading) const {
    constexpr std::size_t kMostRows = 8;
    std::vector<std::pair<std::string, Sum>> rows(sums_.begin(), sums_.end());
    std::ranges::stable_sort(rows, std::greater(),
                             [](const auto& row) { return row.second.bytes; });
    for (; rows.size() > kMostRows; rows.pop_back()) {
      auto& [key, sum] = rows[kMostRows - 1];
      const Sum& last = rows.back().second;
      key = "(others)";
      sum = {sum.tensors + last.tensors, sum.items + last.items, sum.bytes + last.bytes};
    }
    Table table({heading, ">tensors", ">elements", ">size", ">share"});
    for (const auto& [key, sum] : rows) {
      const double share =
          static_cast<double>(sum.bytes) / static_cast<double>(std::max<u64>(bytes_, 1));
      table.add({key, cat(sum.tensors), cat(sum.items), format_size(sum.bytes),
                 fmt::format("{:.1f}%", 100 * share)});
    }
    return table.text() + '\n';
  }

 private:
  struct Sum {
    u64 tensors = 0;
    u64 items = 0;
    u64 bytes = 0;
  };

  std::map<std::string, Sum> sums_;
  u64 bytes_ = 0;
};

/// It fits a screen, whatever the size of the model.
void print_summary(const Model& model, Console& console) {
  u64 bytes = 0;
  for (const FileInfo& file : model.files()) bytes += file.size;
  Totals by_type;
  Totals by_category;
  u64 items = 0;
  for (std::size_t index = 0; index < model.tensor_count(); ++index) {
    const TensorInfo tensor = model.tensor(index);
    by_type.add(tensor.label, tensor);
    by_category.add(tensor_category(tensor.name), tensor);
    items += wm::item_count(tensor.shape);
  }
  console.print(cat(counted(model.files().size(), "file"), ", ",
                    counted(model.tensor_count(), "tensor"), ", ", format_size(bytes), ", ",
                    counted(items, "element"), "\n\n"));
  if (model.tensor_count() != 0) console.print(by_type.text("type") + by_category.text("category"));
}

void print_tables(const Model& model, const Names& digests, Console& console) {
  // A set of volumes could push the summary off the screen.
  const bool is_set = model.archives().size() > 1;
  if (is_set) print_summary(model, console);
  for (const ArchiveInfo& archive : model.archives()) console.print(archive_text(archive));
  if (!is_set) print_summary(model, console);
  Table files({"file", ">size", "format"});
  for (const FileInfo& file : model.files())
    files.add({file.path, format_size(file.size), file.format});
  console.print(files.text());

  Table tensors({"tensor", "type", "shape", ">size", "category", digests.empty() ? "" : "sha256"});
  for (std::size_t index = 0; index < model.tensor_count(); ++index) {
    const TensorInfo tensor = model.tensor(index);
    Names shape;
    for (const u64 extent : written_shape(tensor)) shape.push_back(cat(extent));
    tensors.add({tensor.name, tensor.label, cat('[', join(shape), ']'), format_size(tensor.size),
                 tensor_category(tensor.name), digests.empty() ? "" : digests[index]});
  }
  if (model.tensor_count() != 0) console.print('\n' + tensors.text());
}

int run_inspect(const Arguments& arguments, Console& console) {
  if (arguments.has("json") && arguments.has("jsonl"))
    fail(WM_USAGE, "give --json or --jsonl, not both");
  const Model model = Model::open(arguments.inputs(), arguments.options(console),
                                  {.model = arguments.text("model"),
                                   .exclude = arguments.list("exclude"),
                                   .allow_damaged = arguments.has("allow-damaged")});
  std::vector<std::size_t> hashed(arguments.has("sha256") ? model.tensor_count() : 0);
  std::iota(hashed.begin(), hashed.end(), 0);
  const Names digests = model.sha256(hashed);
  if (!arguments.has("json") && !arguments.has("jsonl")) {
    print_tables(model, digests, console);
    return 0;
  }

  Json rows = Json::array();
  for (std::size_t index = 0; index < model.tensor_count(); ++index) {
    Json row = tensor_row(model.tensor(index));
    if (!digests.empty()) row["sha256"] = digests[index];
    if (arguments.has("jsonl")) {
      console.print_json(row, -1);
    } else {
      rows.push_back(std::move(row));
    }
  }
  if (arguments.has("json")) console.print_json(model_json(model, std::move(rows)));
  return 0;
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "List the files and tensors of a model or an archive",
          "INPUT... [--jsonl] [--sha256]",
          "  weightmill inspect model.gguf\n"
          "  weightmill inspect model.mill --jsonl --sha256 > tensors.jsonl\n",
          with_work_flags({{"jsonl", nullptr, "print one line of JSON for each tensor"},
                           {"sha256", nullptr, "read each tensor and add its digest"},
                           kModel,
                           {"exclude", "GLOB", "leave out these files", true},
                           {"allow-damaged", nullptr, "list a damaged model as far as it can be"}}),
          run_inspect};
}

}  // namespace weightmill::cli
