/* A plugin library of release 1.0 that offers every interface. Never edit it: see
 * docs/compatibility.md. */
#include <stdlib.h>
#include <string.h>
#include <weightmill/abi.h>

#define TRY(expression)                     \
  do {                                      \
    const wm_status status_ = (expression); \
    if (status_ != WM_OK) return status_;   \
  } while (0)

enum { kMagic = 8 };
static const wm_type kU8 = {"u8", 1, 1};

static wm_text text(const char* string) { return (wm_text){string, strlen(string)}; }
static int starts(wm_bytes head, const char* magic) {
  return head.size >= kMagic && memcmp(head.data, magic, kMagic) == 0;
}

/* ---- A transform that adds a key, and a codec of constant streams ---- */

static wm_status add_plan(wm_call* call, const wm_encoding* encoding) {
  const wm_stream sums = {"sums", kU8, 0, {NULL, 0}};
  return encoding->emit(call, &sums);
}
static uint64_t add_memory(wm_call* call, uint64_t size) {
  (void)call;
  return size;
}
static wm_status create(wm_call* call, void** state) {
  *state = calloc(1, sizeof(uint64_t));
  return *state ? WM_OK : call->fail(call, WM_ENVIRONMENT, "out of memory");
}

static wm_status add_encode(wm_call* call, void* state, const wm_encoding* encoding) {
  const wm_value* const* values = call->values;
  if (values[1]->integer) return call->fail(call, WM_USAGE, values[2]->text);
  for (uint32_t i = 0; i < values[3]->list_size; ++i) call->note(call, values[3]->list[i]);
  const wm_bytes input = encoding->inputs[0].bytes;
  uint8_t* key = state;
  uint8_t* sums = encoding->allocate(call, input.size);
  if (!sums) return WM_ENVIRONMENT;
  *key = (uint8_t)(values[0]->integer + encoding->position + encoding->chunk->type.block_bytes);
  for (uint64_t i = 0; i < input.size; ++i) sums[i] = (uint8_t)(input.data[i] + *key);
  TRY(encoding->set_header(call, (wm_bytes){key, 1}));
  const wm_stream stream = {"sums", kU8, 0, {sums, input.size}};
  return encoding->emit(call, &stream);
}

static wm_status add_decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  const wm_buffer input = decoding->inputs[0];
  if (decoding->wire_version != 1 || decoding->header.size != 1 || decoding->stream_count != 1 ||
      decoding->streams[0].size != input.size) {
    return call->fail(call, WM_DAMAGED, "these are no sums");
  }
  for (uint64_t i = 0; i < input.size; ++i) {
    input.data[i] = (uint8_t)(decoding->streams[0].data[i] - decoding->header.data[0]);
  }
  return WM_OK;
}

static wm_status constant_encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  wm_stream stream = encoding->inputs[0];
  const wm_bytes bytes = stream.bytes;
  if (bytes.size < 2 || memcmp(bytes.data, bytes.data + 1, bytes.size - 1) != 0) return WM_DECLINED;
  stream.bytes.size = 1;
  return encoding->emit(call, &stream);
}

static wm_status constant_decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  if (decoding->stream_count != 1 || decoding->streams[0].size != 1) {
    return call->fail(call, WM_DAMAGED, "this is no constant");
  }
  memset(decoding->inputs[0].data, decoding->streams[0].data[0], decoding->inputs[0].size);
  return WM_OK;
}

/* ---- A transform of two streams into one, the second added to the first ---- */

static wm_status join_encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  const wm_bytes first = encoding->inputs[0].bytes;
  const wm_bytes second = encoding->inputs[1].bytes;
  if (encoding->input_count != 2 || first.size != second.size) return WM_DECLINED;
  uint8_t* joined = encoding->allocate(call, 2 * first.size);
  if (!joined) return WM_ENVIRONMENT;
  for (uint64_t i = 0; i < first.size; ++i) {
    joined[i] = first.data[i];
    joined[first.size + i] = (uint8_t)(first.data[i] + second.data[i]);
  }
  const wm_stream stream = {"joined", kU8, 0, {joined, 2 * first.size}};
  return encoding->emit(call, &stream);
}

static wm_status join_decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  const uint64_t size = decoding->inputs[0].size;
  if (decoding->input_count != 2 || decoding->inputs[1].size != size ||
      decoding->stream_count != 1 || decoding->streams[0].size != 2 * size) {
    return call->fail(call, WM_DAMAGED, "these are not two streams of one size");
  }
  const uint8_t* joined = decoding->streams[0].data;
  for (uint64_t i = 0; i < size; ++i) {
    decoding->inputs[0].data[i] = joined[i];
    decoding->inputs[1].data[i] = (uint8_t)(joined[size + i] - joined[i]);
  }
  return WM_OK;
}

/* ---- A wrap that inverts every byte, and is sure of a file named *.not ---- */

static uint32_t wrap_bid(wm_text path, wm_bytes head) {
  (void)head;
  return path.size > 4 && memcmp(path.data + path.size - 4, ".not", 4) == 0 ? 100 : 1;
}
static uint64_t wrap_memory(wm_call* call, uint32_t threads) { return add_memory(call, threads); }
static wm_status wrap_encode(wm_call* call, uint32_t threads, void** state) {
  (void)threads;
  return create(call, state);
}
static wm_status wrap_decode(wm_call* call, uint64_t memory_limit, void** state) {
  (void)memory_limit;
  return create(call, state);
}

static wm_status wrap_run(wm_call* call, void* state, wm_flow* flow) {
  (void)call, (void)state;
  for (; flow->input.size != 0 && flow->output.size != 0; --flow->input.size, --flow->output.size) {
    *flow->output.data++ = (uint8_t) ~*flow->input.data++;
  }
  return flow->last && flow->input.size == 0 ? WM_DECLINED : WM_OK;
}

/* ---- "V1TENSOR" and the bytes of one tensor: a reader, a view that inverts, and a writer ---- */

static uint32_t tensor_bid(wm_text path, wm_bytes head) {
  (void)path;
  return starts(head, "V1TENSOR") ? 100 : 0;
}

static wm_status describe(wm_call* call, const wm_source* source, const wm_description* out) {
  const uint64_t size = source->size - kMagic;
  const wm_part part = {"data", kU8, kMagic, size, 0};
  wm_tensor tensor = {sizeof tensor, 0, 1, 1, text("kept"), kU8, "byte", &size, NULL, &part, 0};
  TRY(out->add_tensor(call, &tensor));
  tensor.name = text("set aside");
  TRY(out->add_tensor(call, &tensor));
  const wm_attribute release = {sizeof release, text("release"), text("1"), 0};
  return out->add_attribute(call, &release);
}

static wm_status link_files(wm_call* call, void** state, const wm_source* source,
                            const wm_linking* linking) {
  (void)source;
  if (!*state) TRY(create(call, state));
  const uint64_t linked = (*(uint64_t*)*state)++;
  if (linked == 1) call->note(call, "a second file is linked");
  uint64_t index = 0;
  TRY(linking->find(call, text("absent"), &index));
  wm_attribute attribute = {.struct_size = sizeof attribute};
  TRY(linking->catalog->attribute(call, linked, &attribute));
  if (index < WM_FILE_NOT_WANTED || attribute.file != linking->file) {
    return call->fail(call, WM_FAULT, "the catalog is wrong");
  }
  return linking->set_aside(call, 2 * linked + 1);
}

static wm_status view_plan(wm_call* call, const wm_tensor* tensor, wm_view_plan* plan) {
  (void)call;
  plan->action = strcmp(tensor->type.name, "u8") == 0 ? WM_VIEW_COMPUTE : WM_VIEW_DROP;
  plan->type = kU8;
  return WM_OK;
}

static wm_status view_compute(wm_call* call, const wm_computing* computing) {
  const wm_buffer input = {call->scratch(call, computing->output.size), computing->output.size};
  if (!input.data) return WM_ENVIRONMENT;
  TRY(computing->read(call, 0, computing->first_item, input));
  for (uint64_t i = 0; i < input.size; ++i) computing->output.data[i] = (uint8_t)~input.data[i];
  return WM_OK;
}

static wm_status put(wm_call* call, const wm_writing* writing, const void* data, uint64_t size) {
  return writing->write(call, 0, (wm_bytes){data, size});
}

static wm_status put_pieces(wm_call* call, const wm_writing* writing) {
  wm_piece piece = {.struct_size = sizeof piece};
  wm_status status = WM_OK;
  while ((status = writing->next(call, &piece)) == WM_OK) {
    TRY(writing->write(call, piece.holds.index, piece.bytes));
  }
  return status == WM_DECLINED ? WM_OK : status;
}

static wm_status write_tensor(wm_call* call, const wm_writing* writing) {
  wm_tensor tensor = {.struct_size = sizeof tensor};
  TRY(writing->catalog->tensor(call, 0, &tensor));
  const wm_range all = {0, 0, 0, tensor.parts[0].size};
  TRY(put(call, writing, "V1TENSOR", kMagic));
  TRY(writing->pull(call, &all, 1));
  return put_pieces(call, writing);
}

/* ---- Writers of files, and the archives that two of them make ---- */

static wm_status write_folder(wm_call* call, const wm_writing* writing) {
  for (uint64_t index = 0; index < writing->catalog->file_count; ++index) {
    wm_file file = {.struct_size = sizeof file};
    TRY(writing->catalog->file(call, index, &file));
    TRY(writing->create(call, &file));
  }
  return put_pieces(call, writing);
}

/* "V1RANGES", the SHA-256 of the first file, and its bytes. */
static wm_status write_ranges(wm_call* call, const wm_writing* writing) {
  wm_file file = {.struct_size = sizeof file};
  TRY(writing->digest_files(call));
  TRY(writing->catalog->file(call, 0, &file));
  TRY(put(call, writing, "V1RANGES", kMagic));
  TRY(put(call, writing, file.sha256, 32));
  const wm_range all = {0, 0, 0, file.size};
  TRY(writing->pull(call, &all, 1));
  return put_pieces(call, writing);
}

static wm_status open_ranges(wm_call* call, const wm_source* source, const wm_contents* out) {
  uint8_t sha256[32];
  TRY(source->read(call, kMagic, (wm_buffer){sha256, sizeof sha256}));
  const wm_extent bytes = {kMagic + sizeof sha256, source->size - kMagic - sizeof sha256};
  const wm_file file = {sizeof file, 0, text("first"), bytes.size, sha256, ""};
  const wm_range all = {0, 0, 0, bytes.size};
  const wm_stored stored = {sizeof stored, 1, NULL, {NULL, 0}, &bytes, 1};
  TRY(out->add_file(call, &file));
  return out->add_stored(call, &all, &stored);
}

/* "V1RECORD", then the manifest, each record and the summary, each after a Frame. */
typedef struct Frame {
  wm_range holds;
  uint64_t size;
} Frame;

static wm_status put_framed(wm_call* call, const wm_writing* writing, const wm_piece* piece) {
  const Frame frame = {piece->holds, piece->bytes.size};
  TRY(put(call, writing, &frame, sizeof frame));
  return writing->write(call, 0, piece->bytes);
}

static wm_status write_records(wm_call* call, const wm_writing* writing) {
  wm_piece piece = {.struct_size = sizeof piece};
  if (writing->wrap) call->note(call, writing->wrap);
  TRY(put(call, writing, "V1RECORD", kMagic));
  wm_status status = writing->manifest(call, &piece.bytes);
  for (; status == WM_OK; status = writing->next(call, &piece))
    TRY(put_framed(call, writing, &piece));
  if (status != WM_DECLINED) return status;
  TRY(writing->summary(call, &piece.bytes));
  return put_framed(call, writing, &piece);
}

static wm_status open_records(wm_call* call, const wm_source* source, const wm_contents* out) {
  Frame frame;
  for (uint64_t at = kMagic; at < source->size; at += frame.size) {
    const int first = at == kMagic;
    TRY(source->read(call, at, (wm_buffer){(uint8_t*)&frame, sizeof frame}));
    at += sizeof frame;
    if (!first && at + frame.size < source->size) {
      TRY(out->add_record(call, &frame.holds, (wm_extent){at, frame.size}));
      continue;
    }
    const wm_buffer bytes = {call->scratch(call, frame.size), frame.size};
    if (!bytes.data) return WM_ENVIRONMENT;
    TRY(source->read(call, at, bytes));
    TRY((first ? out->set_manifest : out->set_summary)(call, (wm_bytes){bytes.data, bytes.size}));
  }
  return WM_OK;
}

static uint32_t ranges_bid(wm_text path, wm_bytes head) {
  (void)path;
  return starts(head, "V1RANGES") ? 100 : 0;
}
static uint32_t records_bid(wm_text path, wm_bytes head) {
  (void)path;
  return starts(head, "V1RECORD") ? 100 : 0;
}

/* ---- The tables. Their fields go by position, so that a field which moves is noticed. ---- */

#define SIZED(type, ...) (&(const type){sizeof(type), __VA_ARGS__})
#define OFFERS(...) ((const wm_interface[]){__VA_ARGS__})
#define WRITER(needs, folder, write) \
  { WM_WRITER, SIZED(wm_writer, needs, folder, 0, write) }

static const wm_param* const kParams[] = {
    SIZED(wm_param, WM_PARAM_INT, "key", "What to add", 1, 0, 255, "", NULL),
    SIZED(wm_param, WM_PARAM_BOOL, "refuse", "Whether to fail", 0, 0, 1, "", NULL),
    SIZED(wm_param, WM_PARAM_TEXT, "excuse", "Why", 0, 0, 0, "tired", "tired,busy"),
    SIZED(wm_param, WM_PARAM_LIST, "notes", "What to say", 0, 0, 0, "", NULL),
};

static const wm_plugin* const kPlugins[] = {
    SIZED(wm_plugin, 4, 1, "v1-add", "Adds a key", kParams,
          OFFERS({WM_TRANSFORM, SIZED(wm_step, 1, 1, 0, 0, 1, &kU8, "sums", add_plan, add_memory,
                                      create, free, add_encode, add_decode)})),
    SIZED(wm_plugin, 0, 1, "v1-constant", "Stores a constant once", NULL,
          OFFERS({WM_CODEC, SIZED(wm_step, 1, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL,
                                  constant_encode, constant_decode)})),
    SIZED(wm_plugin, 0, 1, "v1-join", "Joins two streams", NULL,
          OFFERS({WM_TRANSFORM, SIZED(wm_step, 1, 2, 0, 0, 0, NULL, "joined", NULL, NULL, NULL,
                                      NULL, join_encode, join_decode)})),
    SIZED(wm_plugin, 0, 2, "v1-invert", "Inverts bytes", NULL,
          OFFERS({WM_WRAP,
                  SIZED(wm_wrap, wrap_bid, wrap_memory, wrap_encode, wrap_decode, wrap_run, free)},
                 {WM_VIEW, SIZED(wm_view, view_plan, view_compute)})),
    SIZED(wm_plugin, 0, 2, "v1-tensor", "One tensor", NULL,
          OFFERS({WM_READER, SIZED(wm_reader, tensor_bid, describe, link_files, free)},
                 WRITER(WM_NEEDS_TENSORS, 0, write_tensor))),
    SIZED(wm_plugin, 0, 1, "v1-folder", "The files", NULL,
          OFFERS(WRITER(WM_NEEDS_WHOLE_FILES, 1, write_folder))),
    SIZED(wm_plugin, 0, 2, "v1-ranges", "The first file", NULL,
          OFFERS({WM_ARCHIVE, SIZED(wm_archive, 0, ranges_bid, open_ranges)},
                 WRITER(WM_NEEDS_FILE_RANGES, 0, write_ranges))),
    SIZED(wm_plugin, 0, 2, "v1-records", "Framed records", NULL,
          OFFERS({WM_ARCHIVE, SIZED(wm_archive, 0, records_bid, open_records)},
                 WRITER(WM_NEEDS_RECORDS, 0, write_records))),
};

const wm_library* weightmill_plugins_v1(void) {
  static const wm_library library = {sizeof library, sizeof kPlugins / sizeof(void*), kPlugins};
  return &library;
}
