/* A step, a wrap and a reader, each declared once sound and once for every fault that it can have.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weightmill/abi.h>

/* ---- The step: copies its input, and has the input's last byte as its header. ---------------- */

/* clang-format off */
#define STEP_FAULTS(X)                                                                            \
  X(sound) X(declines) X(crashes) X(hangs) X(exits) X(wrong_at_one_length) X(wrong_when_long)     \
  X(wrong_on_constants) X(wrong_with_rows) X(wrong_with_choice) X(wrong_with_flag)                \
  X(wrong_with_context) X(wrong_for_one_type) X(skips_zeros) X(leaks_dirt) X(needs_alignment)     \
  X(overruns) X(underruns) X(reads_past_input) X(changes_input) X(changes_stream)                 \
  X(emits_scratch) X(emits_undeclared) X(counts_calls) X(remembers) X(races) X(trusts_header)     \
  X(trusts_size) X(trusts_count) X(misreports_damage) X(spoilt_by_damage) X(boasts)
#define WRAP_FAULTS(X) \
  X(wrap_sound) X(wrap_wrong) X(wrap_follows_threads) X(wrap_takes_cut) X(wrap_stalls)
#define READER_FAULTS(X) X(reader_sound) X(reader_trusts_head) X(reader_trusts_count)
/* clang-format on */

#define ENUMERATE(name) name,
typedef enum { STEP_FAULTS(ENUMERATE) WRAP_FAULTS(ENUMERATE) READER_FAULTS(ENUMERATE) } fault_kind;

typedef struct {
  fault_kind fault;
  uint8_t calls;
  int met_damage;
  /* Of a wrap. */
  int encodes;
  int has_marker;
  uint8_t marker;
} state;

static wm_status start(state initial, void** out) {
  state* self = malloc(sizeof(state));
  if (self == NULL) return WM_ENVIRONMENT;
  *self = initial;
  *out = self;
  return WM_OK;
}

static int spoils(fault_kind fault, const wm_call* call, const wm_encoding* encoding) {
  const wm_stream* input = encoding->inputs;
  const uint64_t size = input->bytes.size;
  return (fault == wrong_at_one_length && size == 257) ||
         (fault == wrong_when_long && size > 65536) ||
         (fault == wrong_on_constants && size > 50 &&
          memcmp(input->bytes.data, input->bytes.data + 1, size - 1) == 0) ||
         (fault == wrong_with_rows && input->row_bytes != 0) ||
         (fault == wrong_with_choice && strcmp(call->values[0]->text, "third") == 0) ||
         (fault == wrong_with_flag && call->values[1]->integer != 0) ||
         (fault == wrong_with_context && encoding->context_count != 0) ||
         (fault == wrong_for_one_type && strcmp(input->type.name, "odd") == 0);
}

static wm_status encode(wm_call* call, void* opaque, const wm_encoding* encoding) {
  static uint8_t all_calls;
  static volatile uint8_t shared;
  state* self = opaque;
  const fault_kind fault = self->fault;
  const uint8_t* in = encoding->inputs->bytes.data;
  const uint64_t size = encoding->inputs->bytes.size;
  if (size == 0 || fault == declines) return WM_DECLINED;
  if (size == 7 && fault == crashes) abort();
  if (size == 7 && fault == exits) _exit(0);
  if (size == 7 && fault == hangs) pause();

  if (fault == races) shared = in[size - 1];
  uint8_t* out =
      fault == emits_scratch ? call->scratch(call, size) : encoding->allocate(call, size);
  if (out == NULL) return WM_ENVIRONMENT;
  uint8_t header[2] = {fault == races ? shared : in[size - 1], 0};
  if (fault == leaks_dirt) header[1] = out[0];
  if (fault == needs_alignment) header[1] = (uintptr_t)in % 2;
  if (fault == counts_calls) header[1] = ++all_calls;
  if (fault == remembers) header[1] = ++self->calls;
  if (fault == reads_past_input) shared = in[size];
  memcpy(out, in, size);
  if (spoils(fault, call, encoding)) out[0] ^= 1;
  if (fault == overruns) out[size] = 0;
  if (fault == changes_input) *(uint8_t*)in ^= 1;

  const wm_stream stream = {
      fault == emits_undeclared ? "surprise" : NULL, encoding->inputs->type, 0, {out, size}};
  const wm_status status = encoding->set_header(call, (wm_bytes){header, sizeof header});
  return status != WM_OK ? status : encoding->emit(call, &stream);
}

static wm_status decode(wm_call* call, void* opaque, const wm_decoding* decoding) {
  state* self = opaque;
  const fault_kind fault = self->fault;
  const wm_buffer out = decoding->inputs[0];
  if ((fault != trusts_header && decoding->header.size != 2) ||
      (fault != trusts_count && decoding->stream_count != 1) ||
      (fault != trusts_size && decoding->streams[0].size != out.size) || out.size == 0) {
    self->met_damage = 1;
    return call->fail(call, fault == misreports_damage ? WM_USAGE : WM_DAMAGED, "a size is wrong");
  }
  const uint8_t* in = decoding->streams[0].data;
  if (fault == boasts) decoding->progress(call, out.size);
  for (uint64_t at = 0; at < out.size; ++at) {
    if (fault != skips_zeros || in[at] != 0) out.data[at] = in[at];
  }
  out.data[out.size - 1] = decoding->header.data[0];
  if (fault == underruns) out.data[-1] = 0;
  if (fault == changes_stream) *(uint8_t*)in ^= 1;
  if (fault == spoilt_by_damage && self->met_damage) out.data[0] ^= 1;
  return WM_OK;
}

/* ---- The wrap: a marker above 0 before each byte, and a 0 at the end. ------------------------ */

static uint32_t wrap_bid(wm_text path, wm_bytes head) {
  (void)path, (void)head;
  return 0;
}

static uint64_t no_memory(wm_call* call, uint32_t threads) {
  (void)call, (void)threads;
  return 0;
}

static void put(wm_flow* flow, uint8_t byte) {
  *flow->output.data++ = byte;
  --flow->output.size;
}

static uint8_t take(wm_flow* flow) {
  --flow->input.size;
  return *flow->input.data++;
}

static wm_status run(wm_call* call, void* opaque, wm_flow* flow) {
  state* self = opaque;
  for (; flow->input.size != 0 && flow->output.size != 0; self->has_marker = !self->has_marker) {
    if (self->has_marker) {
      const uint8_t byte = take(flow);
      put(flow, self->fault == wrap_wrong && byte == 200 ? 0 : byte);
    } else if (self->encodes) {
      put(flow, self->marker);
    } else if (take(flow) == 0) {
      return WM_DECLINED;
    }
  }
  if (!flow->last || flow->output.size == 0) return WM_OK;
  if (self->encodes) put(flow, 0);
  if (self->encodes || self->fault == wrap_takes_cut) return WM_DECLINED;
  return self->fault == wrap_stalls ? WM_OK : call->fail(call, WM_DAMAGED, "it is truncated");
}

/* ---- The reader: "TOY", a count, and that many bytes. ---------------------------------------- */

static uint32_t bid(fault_kind fault, wm_bytes head) {
  if (fault != reader_trusts_head && head.size < 3) return 0;
  return head.data[0] == 'T' && head.data[1] == 'O' && head.data[2] == 'Y' ? 100 : 0;
}

static wm_status describe(fault_kind fault, wm_call* call, const wm_source* source) {
  uint8_t count = 0;
  const wm_status status = source->read(call, 3, (wm_buffer){&count, 1});
  if (status != WM_OK) return status;
  if (count > 64 && fault != reader_trusts_count) return call->fail(call, WM_DAMAGED, "too many");
  uint8_t* items = call->scratch(call, 64);
  if (items == NULL) return WM_ENVIRONMENT;
  memset(items, 0, count);
  return source->read(call, 4, (wm_buffer){items, count});
}

/* ---- Declarations ---------------------------------------------------------------------------- */

static const wm_type types[] = {{"even", 2, 1}, {"odd", 3, 1}};
static const wm_param way = {sizeof(wm_param), WM_PARAM_TEXT,       "way", "", 0, 0, 0,
                             "first",          "first,second,third"};
static const wm_param hurry = {sizeof(wm_param), WM_PARAM_BOOL, "hurry", "", 0, 0, 1, "", NULL};
static const wm_param* const params[] = {&way, &hurry};

#define DECLARE(name, id)                                                             \
  static const wm_interface name##_interface = {id, &name##_table};                   \
  static const wm_plugin name##_plugin = {sizeof(wm_plugin), 2, 1, #name, "", params, \
                                          &name##_interface};

#define DECLARE_STEP(name)                                                  \
  static wm_status name##_create(wm_call* call, void** out) {               \
    (void)call;                                                             \
    return start((state){.fault = (name)}, out);                            \
  }                                                                         \
  static const wm_step name##_table =                                       \
      {sizeof(wm_step), 1,    1,      0,     1, 2, types, NULL, NULL, NULL, \
       name##_create,   free, encode, decode};                              \
  DECLARE(name, WM_TRANSFORM)

#define DECLARE_WRAP(name)                                                                  \
  static wm_status name##_encode(wm_call* call, uint32_t threads, void** out) {             \
    (void)call;                                                                             \
    const uint8_t marker = (name) == wrap_follows_threads ? (uint8_t)threads : 1;           \
    return start((state){.fault = (name), .encodes = 1, .marker = marker}, out);            \
  }                                                                                         \
  static wm_status name##_decode(wm_call* call, uint64_t limit, void** out) {               \
    (void)call, (void)limit;                                                                \
    return start((state){.fault = (name)}, out);                                            \
  }                                                                                         \
  static const wm_wrap name##_table = {sizeof(wm_wrap), wrap_bid, no_memory, name##_encode, \
                                       name##_decode,   run,      free};                    \
  DECLARE(name, WM_WRAP)

#define DECLARE_READER(name)                                                             \
  static uint32_t name##_bid(wm_text path, wm_bytes head) {                              \
    (void)path;                                                                          \
    return bid(name, head);                                                              \
  }                                                                                      \
  static wm_status name##_describe(wm_call* call, const wm_source* source,               \
                                   const wm_description* out) {                          \
    (void)out;                                                                           \
    return describe(name, call, source);                                                 \
  }                                                                                      \
  static const wm_reader name##_table = {                                                \
      .struct_size = sizeof(wm_reader), .bid = name##_bid, .describe = name##_describe}; \
  DECLARE(name, WM_READER)

STEP_FAULTS(DECLARE_STEP)
WRAP_FAULTS(DECLARE_WRAP)
READER_FAULTS(DECLARE_READER)

#define LIST(name) &name##_plugin,
static const wm_plugin* const plugins[] = {STEP_FAULTS(LIST) WRAP_FAULTS(LIST) READER_FAULTS(LIST)};

const wm_library* weightmill_plugins_v1(void) {
  static const wm_library library = {sizeof(wm_library), sizeof plugins / sizeof(const wm_plugin*),
                                     plugins};
  return &library;
}
