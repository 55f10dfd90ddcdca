// A program against the library of release 1.0. It packs MODEL into ARCHIVE and prints what it
// finds there. Never edit it: see docs/compatibility.md.
#include <weightmill/weightmill.hpp>

#include <array>
#include <cstdio>

namespace {

template <class... Pieces>
void say(const Pieces&... pieces) {
  std::puts(wm::cat(wm::cat(pieces, ' ')...).c_str());
}

void describe(const weightmill::Model& model) {
  const weightmill::ArchiveInfo archive = model.archives().at(0);
  const weightmill::PluginNeed plugin = archive.plugins.at(0);
  say("archive", archive.path, archive.format, archive.base.size(), plugin.name);
  if (archive.volume || archive.size == 0 || !plugin.installed || plugin.wire_version == 0)
    say("?");
  const weightmill::FileInfo file = model.files().at(0);
  say("file", file.path, file.size, file.format, file.sha256);
  const weightmill::AttributeInfo attribute = model.attributes().at(0);
  say("attribute", attribute.file, attribute.key, attribute.value);

  const std::array index{model.find("w").value()};
  const weightmill::TensorInfo tensor = model.tensor(index[0]);
  const weightmill::PartInfo part = tensor.parts.at(0);
  say("tensor", tensor.name, tensor.type, tensor.label, tensor.block_bytes, tensor.block_items,
      tensor.shape.at(0), tensor.innermost_first ? "reversed" : "plain", tensor.file, tensor.size);
  say("part", part.name, part.type, part.offset + part.size);
  std::array<std::uint8_t, 1> byte{};
  model.read(std::array{weightmill::Model::Read{.tensor = index[0], .offset = 5, .into = byte}});
  say("read", model.tensor_count(), +byte[0], model.read("w").size(), model.sha256(index).at(0));
}

void run(const std::string& source, const std::string& archive) {
  const weightmill::Options options{.threads = 2,
                                    .memory = 0,
                                    .check = weightmill::Check::kFast,
                                    .plugin_dirs = {},
                                    .base = std::vector<std::string>(),
                                    .on_note = [](const std::string& /*note*/) {},
                                    .on_progress =
                                        [](const weightmill::Progress& now) {
                                          if (now.total != 0 && now.done > now.total)
                                            say(now.phase);
                                        }};
  const weightmill::ConvertResult packed =
      weightmill::convert({.inputs = {source},
                           .output = archive,
                           .recipe = "zstd",
                           .settings = {"zstd.level=2"},
                           .tensors = {},
                           .exclude = {},
                           .part = std::optional<weightmill::Share>(),
                           .volume_size = 0,
                           .force = true,
                           .allow_damaged = false,
                           .salvage = false,
                           .exact_only = true},
                          options);
  say("packed", packed.input_bytes, packed.files, packed.outputs.at(0), packed.lost.size());

  const weightmill::TensorDigest wrong{.name = "w", .sha256 = std::string(64, '0')};
  const weightmill::VerifyResult checked = weightmill::verify({.inputs = {archive},
                                                               .against = {source},
                                                               .tensors = std::vector{wrong},
                                                               .exclude = {},
                                                               .part = {}});
  const weightmill::Failure failure = checked.failures.at(0);
  say("verified", checked.files, checked.digests, checked.tensors, failure.name);
  if (packed.output_bytes == 0 || !packed.exact || packed.tensors > 1 || checked.bytes == 0 ||
      failure.cause.empty() || packed.seconds + checked.seconds < 0 ||
      *weightmill::version() == '\0')
    say("?");

  const weightmill::Model model = weightmill::Model::open({archive}, options);
  describe(model);
  say("through", model.through("safetensors", {}).tensor_count());
  weightmill::convert({.inputs = {source}, .output = archive});
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 3) run(argv[1], argv[2]);
  } catch (const weightmill::Error& error) {
    say("error", error.status());
  }
}
