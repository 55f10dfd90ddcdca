// What the fuzz targets share. README.md describes their inputs.
#pragma once

#include <functional>

#include "model/base_model.hpp"
#include "model/open/open.hpp"
#include "os/file.hpp"
#include "program/recipe.hpp"

namespace fuzz {

using namespace weightmill;

using Data = std::vector<std::uint8_t>;
using Seeds = std::vector<Data>;

struct Target {
  std::string name;
  std::function<Seeds()> seeds;
  /// Throws wm::Error to refuse the input.
  std::function<void(Bytes)> run;
};

/// One target for each parser, and one for each step that is loaded.
const std::vector<Target>& targets();
const Target& target_named(std::string_view name);
/// Whether the target took the input. Aborts if it failed in a way that no input may cause.
bool accepts(const Target& target, Bytes input);

/// A constant of this type, in any file here, adds that file's targets.
struct Targets {
  explicit Targets(void (*add)(std::vector<Target>& all));
};

/// Makes a piece of an input what a file must be, such as by giving it its checksum.
using Seal = Data (*)(Bytes piece);
/// Opens the pieces of an input as these files of a folder, and uses the model.
Target model_target(const std::string& name, const Names& files, std::function<Seeds()> seeds,
                    Seal seal = nullptr);

/// One thread and little memory.
Run& session();

[[noreturn]] void finding(std::string_view sentence);
/// Runs `body`, and says whether it ended without a refusal.
bool attempt(const std::function<void()>& body);

/// An input of several pieces has a separator between them, so that a piece can change its size
/// without a length having to change with it. pieces_of() gives at least one.
std::vector<Bytes> pieces_of(Bytes input);
Data joined(const std::vector<Data>& pieces);

Data data_of(Bytes bytes);
Data data_of(std::string_view text);
Data read_file(const std::string& path);
/// A file of tests/fixtures.
Data fixture(std::string_view path);
void write_file(const std::string& path, Bytes bytes);
/// A path in a folder that lasts as long as the process.
std::string scratch_path(std::string_view name);

/// Values of a type as a model would have them: each row and column has a scale of its own.
Data weights(Type type, u64 rows, u64 row_blocks, u64 seed);
/// A folder with a small model, a copy of it, a text file, an empty file and an empty folder.
std::string sample_folder();
/// The model that the sample was tuned from.
const std::shared_ptr<const BaseModel>& sample_base();

/// The most that a step's target lets it restore.
inline constexpr u64 kMostRestored = 256 * kKiB;

/// Each run of a codec in the golden archives that borrows nothing, in the form that steps.cpp
/// reads.
Seeds golden_seeds(const Plugin& plugin);

/// Reads the start and the end of some tensors, through the views.
void read_tensors(const Input& input, const std::vector<Settings>& views);
/// What a recipe's writer makes of an input. It fails past a small size.
Data written(const Recipe& recipe, Input& input, const BaseModel* base = nullptr,
             std::optional<Volume> volume = {});
/// Whatever is packed must have a manifest and a summary that open again.
void pack_and_reopen(const Recipe& recipe, Input& input, const BaseModel* base = nullptr);
/// Reads tensors, and then by `choice` exports, packs, dequantises or casts them.
void use_model(Input& input, u64 choice);
/// Has copies, loans and chained steps, yet spends no time in codecs.
const Recipe& quick_recipe();
/// A bundled recipe.
const Recipe& recipe_named(const std::string& name);

}  // namespace fuzz
