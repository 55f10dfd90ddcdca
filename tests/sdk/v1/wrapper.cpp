// Names what the C++ wrapper of release 1.0 offers, and must keep compiling. It is never run. Never
// edit it: see docs/compatibility.md.
#include <weightmill/plugin.hpp>

#include <array>

namespace {

constexpr std::array kTypes{wm::Type{"u8", 1, 1}};

std::uint64_t use_call(const wm::Call& call) {
  call.note(wm::cat(call.text("mode"), ' ', call.integer("level"), call.list("names").size()));
  if (call.flag("refuse")) wm::fail(WM_USAGE, "refused ", 1);
  return wm::checked_add(call.scratch(1).size(), wm::checked_mul(call.scratch<float>(2).size(), 4));
}

template <class Cursor>
std::uint64_t use_cursor(Cursor& cursor) {
  cursor.set_order(std::endian::big);
  return cursor.u64() + cursor.u32() + cursor.u16() + cursor.u8() + cursor.varint() +
         cursor.varint(9, "a count") + cursor.text(1).size() + cursor.sized().size() +
         cursor.take(1).size() + cursor.position() + cursor.remaining();
}

bool use_catalog(const wm::Catalog& catalog) {
  const wm::File file = catalog.file(catalog.file_count() - 1);
  const wm::Tensor tensor = catalog.tensor(catalog.tensor_count() - 1);
  const wm::Attribute attribute = catalog.attribute(catalog.attribute_count() - 1);
  return file.sha256.empty() && tensor.file == attribute.file &&
         wm::item_count(tensor.shape) == wm::row_bytes(tensor.type, tensor.shape);
}

struct Step {
  static std::uint64_t memory(const wm::Call& call, std::uint64_t size) {
    return use_call(call) + size;
  }
  static bool plan(wm::Encoder& step) { return wm::is(step.input().type, "u8"); }

  bool encode(wm::Encoder& step) {
    const wm::Stream input = step.input(0);
    if (!wm::is(step.chunk().type, wm::kBytes) || step.context_count() == 0) return false;
    wm::copy(input.bytes, step.output("a", input.bytes.size(), input.type, input.row_bytes));
    step.emit({.name = "b", .type = wm::kBytes, .row_bytes = 0, .bytes = step.allocate(0)});
    step.emit(wm::as_bytes(wm::as_text(step.context(0).bytes)));
    builder_.clear();
    builder_.u8(1).u16(2).u32(3).u64(step.position()).varint(builder_.size());
    step.set_header(builder_.put("x").put(input.bytes).sized("y").sized(input.bytes).bytes());
    return !builder_.release().empty();
  }

  static void decode(wm::Decoder& step) {
    step.expect_streams(step.stream_count());
    wm::Cursor header = step.header();
    wm::Cursor stream(step.stream(), "a stream");
    if (use_cursor(header) != step.wire_version() + step.context_count()) wm::damaged("bad ", 1);
    header.expect_end();
    wm::copy(step.stream(1, stream.rest().size() + step.context().size()), step.restored(0));
  }

 private:
  wm::Builder builder_;
};

struct Wrap : wm::Flow {
  static unsigned bid(std::string_view path, wm::Bytes head) {
    return path == wm::as_text(head) ? 100 : 0;
  }
  static std::uint64_t memory(const wm::Call& /*call*/, std::uint32_t threads) { return threads; }
  static std::unique_ptr<wm::Flow> encoder(const wm::Call& /*call*/, std::uint32_t threads) {
    return decoder(threads);
  }
  static std::unique_ptr<wm::Flow> decoder(std::uint64_t /*memory_limit*/) {
    return std::make_unique<Wrap>();
  }
  bool run(wm::Bytes& input, wm::Buffer& output, bool last) override {
    return !last || input.size() > output.size();
  }
};

struct Format {
  static std::uint32_t bid(std::string_view path, wm::Bytes head) { return Wrap::bid(path, head); }

  static bool describe(const wm::Source& source, wm::Description& out) {
    wm::SourceCursor cursor(source, 0);
    cursor.skip(1);
    const std::array shape{use_cursor(cursor)};
    const std::array parts{wm::Part{"data", wm::kBytes, 0, source.size(), 0}};
    out.add({.name = source.path(), .type = wm::kBytes, .shape = shape}, 0, 1);
    out.add(wm::Tensor{.name = "t", .parts = parts, .strides = shape, .label = "T", .flags = 0});
    out.add(wm::Attribute{.key = "k", .value = "v"});
    return true;
  }

  void link(const wm::Source& /*source*/, wm::Linking& set) {
    if (use_catalog(set.catalog()) && set.find("other") != set.file()) set.set_aside(0);
  }

  static void open(const wm::Source& source, wm::Contents& out) {
    if (source.is_pipe() || out.mode() == WM_OPEN_SALVAGE) throw wm::Error(WM_USAGE, "no");
    source.require(0, 1);
    source.read(0, out.scratch(1));
    const std::array extents{wm::Extent{0, 1}};
    out.set_manifest(source.read(0, 1));
    out.add_record(wm::Range{0, 0, 0, 1}, extents[0]);
    out.set_summary({});
    out.add_file({.path = "f", .size = 1, .flags = 0, .sha256 = {}, .reader = ""});
    out.add_stored({}, {.streams = extents, .step = "s", .wire_version = 1, .header = {}});
  }

  static void write(wm::Writing& out) {
    if (out.wrap().empty() || out.wrap_integer("level").has_value()) out.digest_files();
    out.create(out.catalog().file(0));
    out.pull(std::array{wm::Range{}});
    out.write(out.manifest());
    while (const std::optional<wm::Piece> piece = out.next())
      out.write(piece->bytes, piece->holds.index);
    out.write(out.summary());
  }
};

struct View {
  static wm::ViewPlan plan(const wm::Call& /*call*/, const wm::Tensor& tensor) {
    return {.action = WM_VIEW_COMPUTE, .type = tensor.type};
  }
  static void compute(wm::Computing& view) {
    view.read(0, view.first_item(), view.output());
    wm::copy(view.read(0, 0, view.tensor().parts[0].size), view.output());
  }
};

}  // namespace

WEIGHTMILL_PLUGINS(
    wm::Plugin("step", "A transform")
        .integer("level", 1, {.minimum = 0, .maximum = 9}, "A number")
        .flag("refuse", false, "A flag")
        .text("label", "", "Any text")
        .choice("mode", "a", "a,b", "A choice")
        .list("names", "A list")
        .transform<Step>({.wire_version = 1,
                          .outputs = "a,b",
                          .types = kTypes,
                          .inputs = 1,
                          .min_contexts = 0,
                          .max_contexts = 1}),
    wm::Plugin("codec", "A codec").codec<Step>().wrap<Wrap>(),
    wm::Plugin("format", "A format")
        .reader<Format>()
        .archive<Format>({.reads_pipes = false})
        .writer<Format>({.needs = WM_NEEDS_RECORDS, .writes_folder = false, .memory = 0}),
    wm::Plugin("view", "A view").view<View>())
