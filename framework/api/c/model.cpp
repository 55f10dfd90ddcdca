#include <numeric>

#include "api/c/options.hpp"

struct weightmill_model {
  weightmill::Model model;
};

namespace weightmill::c {
namespace {

const Model& model_of(const weightmill_model* handle) { return required(handle, "model")->model; }

wm::Buffer buffer_of(void* into, std::size_t size) {
  return required(static_cast<std::uint8_t*>(into), size, "into");
}

const weightmill_file* const* files_in(const std::vector<FileInfo>& files, Arena& arena) {
  return arena.list(files, [&](const FileInfo& file) {
    return weightmill_file{arena.string(file.path), file.size, arena.string(file.format),
                           arena.string(file.sha256)};
  });
}

weightmill_archive archive_in(const ArchiveInfo& archive, Arena& arena) {
  const Share volume = archive.volume.value_or(Share{0, 0});
  const auto need = [&](const PluginNeed& plugin) {
    return weightmill_need{arena.string(plugin.name), plugin.wire_version, plugin.installed};
  };
  return {.path = arena.string(archive.path),
          .format = arena.string(archive.format),
          .size = archive.size,
          .volume = volume.index,
          .volume_count = volume.count,
          .need_count = archive.plugins.size(),
          .needs = arena.list(archive.plugins, need),
          .base_count = archive.base.size(),
          .base = files_in(archive.base, arena),
          .family = arena.names(archive.family),
          .missing_base = arena.string(archive.missing_base)};
}

weightmill_contents contents_of(const Model& model, Arena& arena) {
  const std::vector<ArchiveInfo> archives = model.archives();
  const std::vector<FileInfo> files = model.files();
  const std::vector<AttributeInfo> attributes = model.attributes();
  const auto archive = [&](const ArchiveInfo& info) { return archive_in(info, arena); };
  const auto attribute = [&](const AttributeInfo& info) {
    return weightmill_attribute{arena.string(info.file), arena.text(info.key),
                                arena.text(info.value)};
  };
  return {.tensor_count = model.tensor_count(),
          .archive_count = archives.size(),
          .archives = arena.list(archives, archive),
          .file_count = files.size(),
          .files = files_in(files, arena),
          .attribute_count = attributes.size(),
          .attributes = arena.list(attributes, attribute),
          .omitted = arena.findings(model.omitted())};
}

weightmill_tensor tensor_of(const Model& model, std::size_t index, Arena& arena) {
  const TensorInfo info = model.tensor(index);
  const auto part = [&](const PartInfo& its) {
    return weightmill_part{arena.string(its.name), arena.string(its.type), its.offset, its.size};
  };
  return {.index = index,
          .name = arena.text(info.name),
          .type = {arena.string(info.type), info.block_bytes, info.block_items},
          .label = arena.string(info.label),
          .rank = info.shape.size(),
          .shape = arena.array(info.shape, [](std::uint64_t length) { return length; }),
          .innermost_first = info.innermost_first,
          .file = arena.string(info.file),
          .size = info.size,
          .part_count = info.parts.size(),
          .parts = arena.list(info.parts, part)};
}

}  // namespace
}  // namespace weightmill::c

using namespace weightmill;
using namespace weightmill::c;

weightmill_error* weightmill_list_files(const weightmill_options* options,
                                        weightmill_files** files) {
  return making(files, [&](Arena& arena) {
    Call call("weightmill_list_files", options);
    const ListRequest request{call.list("input"), call.list("include"), call.list("exclude")};
    const Options host = call.host_options();
    call.refuse_the_rest();
    const std::vector<FileInfo> listed = list_files(request, host);
    return weightmill_files{listed.size(), files_in(listed, arena)};
  });
}

weightmill_error* weightmill_model_open(const weightmill_options* options,
                                        weightmill_model** model) {
  return making(model, [&](Arena& /*arena*/) {
    Call call("weightmill_model_open", options);
    const std::vector<std::string> inputs = call.list("input");
    const ModelChoice choice{.model = call.text("model"),
                             .exclude = call.list("exclude"),
                             .allow_damaged = call.flag("allow_damaged")};
    const Options host = call.host_options();
    call.refuse_the_rest();
    return weightmill_model{Model::open(inputs, host, choice)};
  });
}

weightmill_error* weightmill_model_through(const weightmill_model* model,
                                           const weightmill_options* options,
                                           weightmill_model** viewed) {
  return making(viewed, [&](Arena& /*arena*/) {
    Call call("weightmill_model_through", options);
    const std::string recipe = call.text("recipe");
    const std::vector<std::string> settings = call.list("set");
    call.refuse_the_rest();
    return weightmill_model{model_of(model).through(recipe, settings)};
  });
}

weightmill_error* weightmill_model_contents(const weightmill_model* model,
                                            weightmill_contents** contents) {
  return making(contents, [&](Arena& arena) { return contents_of(model_of(model), arena); });
}

weightmill_error* weightmill_model_tensors(const weightmill_model* model,
                                           weightmill_tensors** tensors) {
  return making(tensors, [&](Arena& arena) {
    std::vector<std::size_t> indices(model_of(model).tensor_count());
    std::iota(indices.begin(), indices.end(), 0);
    const auto tensor = [&](std::size_t index) { return tensor_of(model->model, index, arena); };
    return weightmill_tensors{indices.size(), arena.list(indices, tensor)};
  });
}

weightmill_error* weightmill_model_find(const weightmill_model* model, const char* name,
                                        uint64_t name_size, weightmill_tensor** tensor) {
  return guarded([&] {
    *required(tensor, "tensor") = nullptr;
    const auto index = model_of(model).find({required(name, name_size, "name").data(), name_size});
    if (!index) return;
    Arena arena;
    *tensor = arena.finish(tensor_of(model->model, *index, arena));
  });
}

weightmill_error* weightmill_model_read(const weightmill_model* model,
                                        const weightmill_options* options,
                                        const weightmill_read* reads, uint64_t count) {
  return guarded([&] {
    Call call("weightmill_model_read", options);
    call.refuse_the_rest();
    std::vector<Model::Read> all;
    for (const weightmill_read& read : required(reads, count, "reads")) {
      all.push_back({read.tensor, read.offset, buffer_of(read.into, read.size)});
    }
    model_of(model).read(all);
  });
}

weightmill_error* weightmill_model_read_file(const weightmill_model* model,
                                             const weightmill_options* options, const char* path,
                                             uint64_t offset, void* into, uint64_t size) {
  return guarded([&] {
    Call call("weightmill_model_read_file", options);
    call.refuse_the_rest();
    model_of(model).read_file(required(path, "path"), offset, buffer_of(into, size));
  });
}

weightmill_error* weightmill_model_sha256(const weightmill_model* model,
                                          const weightmill_options* options,
                                          const uint64_t* tensors, uint64_t count,
                                          char (*digests)[65]) {
  return guarded([&] {
    Call call("weightmill_model_sha256", options);
    call.refuse_the_rest();
    auto next = required(digests, count, "digests").begin();
    const std::span<const std::uint64_t> given = required(tensors, count, "tensors");
    const std::vector<std::size_t> indices(given.begin(), given.end());
    for (const std::string& hex : model_of(model).sha256(indices)) {
      std::copy_n(hex.c_str(), sizeof *digests, *next++);
    }
  });
}
