// Names what release 1.1 added to the C++ wrapper and library, and must keep compiling. It is never
// run. Never edit it: see docs/compatibility.md.
#include <weightmill/benchmark.hpp>
#include <weightmill/conformance.hpp>
#include <weightmill/estimate.hpp>
#include <weightmill/family.hpp>
#include <weightmill/listing.hpp>
#include <weightmill/mount.hpp>
#include <weightmill/plugin.hpp>
#include <weightmill/sdk/storage.hpp>
#include <weightmill/signals.hpp>
#include <weightmill/tensor_manifest.hpp>

namespace {

template <class... Values>
void use(const Values&... /*values*/) {}

struct Relation {
  static bool encode(wm::Encoder& step) {
    step.progress(step.terms().size());
    return true;
  }
  static void decode(wm::Decoder& step) { step.progress(0); }

  static std::optional<wm::Measure> measure(const wm::Tensors& tensors, std::uint64_t tensor) {
    use(tensors.tensor(tensor).name, tensors.sibling(tensor, "scale").has_value());
    return wm::Measure{.fineness = 1, .values = 1, .row_values = 1};
  }
  static void sample(const wm::Tensors& tensors, std::uint64_t tensor, std::uint64_t first,
                     std::span<float> values) {
    tensors.read(tensor, first, tensors.scratch(values.size()));
  }
  static void relate(const wm::Relating& pair) {
    const wm::Loan loan{.tensor = pair.source(), .unit_bytes = 1};
    pair.offer({.tensor = pair.target(), .unit_bytes = 1, .loans = {&loan, 1}, .terms = {}});
  }
};

struct Reader {
  static constexpr unsigned kRevision = 1;
  static unsigned bid(std::string_view /*path*/, wm::Bytes /*head*/) { return 0; }
  static void describe(const wm::Source& /*source*/, wm::Description& out) { out.omit("t", "why"); }
  static void check(const wm::Call& /*call*/, const wm::Source& /*source*/) {}
  void link(const wm::Source& /*source*/, wm::Linking& out) {
    const wm::Tile tile{.tensor = 0, .start = nullptr};
    out.add(0, {.flags = WM_TENSOR_HIDDEN});
    out.add_tiled({}, {&tile, 1});
    out.omit("t", "why");
  }
};

struct Convention {
  static void arrange(wm::Arranging& model) {
    model.join(model.leader(0), model.catalog().source(0).size());
    model.miss(0, model.root());
    model.rank(0, 1);
    model.pass_over(0, nullptr);
    model.excuse(0);
  }
};

struct View {
  static void plan_model(wm::Planning& out) {
    out.read(0, 0, 0, out.scratch(out.catalog().tensor_count()));
    out.rename(0, "t");
    out.drop(0);
    out.refuse(0, "why");
    out.derive({.name = "t", .type = wm::kBytes, .shape = {}, .inputs = {}, .header = {}});
  }
  static void compute(wm::Computing& view) {
    use(view.header(), view.input(view.input_count() - 1), view.read_input(0, 0, 0, 1));
  }
};

struct Writer {
  static void write(wm::Writing& out) {
    out.omit(out.alias(0), nullptr);
    std::uint64_t kept = 0;
    const auto [holds, bytes] = out.next_or_kept(kept).value();
    use(holds, bytes, kept);
    out.write_kept(1);
  }
};

struct File : wm::StoredFile {
  void read(const wm::Access& access, std::uint64_t /*offset*/, wm::Buffer /*into*/) override {
    access.poll();
  }
};

struct Upload : wm::Upload {
  void send(const wm::Access& /*access*/, std::uint64_t /*part*/, wm::Bytes /*bytes*/) override {}
  void publish(const wm::Access& /*access*/) override {}
  void discard(const wm::Access& /*access*/) override {}
};

struct Storage {
  std::unique_ptr<wm::StoredFile> open(const wm::Opening& opening) {
    opening.keep(opening.head_bytes(), {});
    opening.absent(std::string(opening.url()));
    opening.found({.path = "p", .flags = 0, .size = 1, .version = "v", .sha256 = {}});
    return std::make_unique<File>();
  }
  void list(const wm::FolderListing& listing) { listing.add({.path = std::string(listing.url())}); }
  std::unique_ptr<wm::Upload> create(const wm::Access& /*access*/, const wm::Creating& creating) {
    use(creating.url, creating.size, creating.may_replace);
    return std::make_unique<Upload>();
  }
  void remove(const wm::Access& /*access*/, std::string_view /*url*/) {}
};

}  // namespace

WEIGHTMILL_PLUGINS(wm::Plugin("all", "Of release 1.1")
                       .codec<Relation>()
                       .relation<Relation>()
                       .reader<Reader>()
                       .convention<Convention>()
                       .view<View>()
                       .writer<Writer>({.flags = WM_WRITER_ONE_MODEL})
                       .offer(WM_STORAGE,
                              wm::storage_table<Storage>(
                                  {.schemes = "a", .flags = 0, .part_bytes = 1, .max_parts = 1})))

void use_jobs() {
  using namespace weightmill;
  MemoryFiles memory;
  memory.put(MemoryFiles::kPrefix, {});
  memory.put_pieces("p", {{.size = 0, .data = nullptr, .read = [](std::uint64_t, wm::Buffer) {}}});
  memory.remove("p");
  use(memory.get("p"), memory.names(), abandon_outputs());
  const Options options{.memory_files = memory, .on_file = [](const FileInfo&) {}, .family = "f"};
  const ConvertRequest request{.model = "m",
                               .include = {"i"},
                               .rename = {"a=b"},
                               .stdin_name = "n",
                               .remove_sources = true,
                               .preserve = true};
  const ConvertResult done = convert(request, options);
  use(done.recipe, done.omitted[0].name, done.omitted[0].file, done.omitted[0].cause);
  const VerifyResult found =
      verify({.tensors = read_tensor_manifest("m", options), .model = "m", .include = {"i"}});
  use(found.safe_to_delete, found.excluded);
  use(list_files({.inputs = {"a"}, .include = {"i"}, .exclude = {"e"}}, options)[0].path);

  const Model model =
      Model::open({"a"}, options, {.model = "m", .exclude = {"e"}, .allow_damaged = true});
  model.read_file("p", 0, {});
  use(model.omitted(), model.archives()[0].family, model.archives()[0].missing_base);

  const SizeEstimate size = estimate_size(request, options, 1);
  use(size.recipe, size.input_bytes, size.expected_bytes, size.expected_bytes_low,
      size.expected_bytes_high, size.basis, SizeEstimate::Basis::kExact,
      SizeEstimate::Basis::kSample, SizeEstimate::Basis::kBound, size.sample_bytes, size.free_bytes,
      size.writer, size.kinds[0].type, size.kinds[0].steps, size.kinds[0].segments,
      size.kinds[0].bytes);

  const MemberInfo member = list_family("f", options)[0];
  use(member.name, member.identity, member.size, member.restored_bytes, member.files, member.needs,
      member.missing, member.needs_base);
  const RemoveResult removed = remove_archives({.archives = {}, .recipe = "r", .settings = {}});
  use(removed.rebased, removed.freed_bytes, removed.seconds);

  const MountResult mounted = mount({.inputs = {},
                                     .folder = "f",
                                     .allow_other = true,
                                     .on_ready = [](const std::vector<FileInfo>&) {},
                                     .should_stop = [] { return true; }});
  use(mounted.failed_reads, mounted.status);
}

void use_tools() {
  using namespace weightmill;
  const PluginInfo plugin = plugin_info(list_plugins()[0].name);
  use(plugin.kinds, plugin.summary, plugin.bundled, plugin.library, plugin.step->wire_version,
      plugin.step->inputs, plugin.step->min_contexts, plugin.step->max_contexts,
      plugin.step->outputs, plugin.step->types);
  const ParameterInfo& parameter = plugin.parameters[0];
  use(parameter.name, parameter.type, std::get<bool>(parameter.default_value), parameter.help,
      parameter.range->first, parameter.choices);
  const RecipeInfo recipe = recipe_info(list_recipes()[0].name);
  use(recipe.description, recipe.writer, recipe.exact, recipe.text);

  const PluginVerdict verdict = check_plugins({.library = "l",
                                               .plugins = {},
                                               .settings = {},
                                               .samples = {},
                                               .timeout_seconds = 1,
                                               .poll = [] {}})[0];
  use(verdict.plugin, verdict.kind, verdict.cases, verdict.accepted, verdict.failed_case,
      verdict.cause, verdict.notes);
  use(benchmark({.inputs = {},
                 .exclude = {},
                 .allow_damaged = true,
                 .recipes = {},
                 .sweeps = {},
                 .baselines = {},
                 .sample_bytes = 1,
                 .seed = 1,
                 .repeats = 1,
                 .link = 1,
                 .breakdowns = breakdown_names(),
                 .category_of = [](std::string_view) { return "c"; },
                 .best_recipe = "b",
                 .page = "p",
                 .render_page = [](const std::string& report) { return report; },
                 .force = true},
                [](const std::string& /*report*/) {}));
}
