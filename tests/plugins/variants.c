/* The codec "halve", which stores one half of a chunk whose halves are equal. A definition chooses
 * what is odd about its library. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <weightmill/abi.h>

static wm_status encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  const wm_bytes in = encoding->inputs->bytes;
  const uint64_t half = in.size / 2;
  if (half == 0 || in.size % 2 != 0 || memcmp(in.data, in.data + half, half) != 0) {
    return WM_DECLINED;
  }
  const wm_stream out = {NULL, {WM_TYPE_BYTES, 1, 1}, 0, {in.data, half}};
  return encoding->emit(call, &out);
}

static wm_status decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  const wm_buffer out = decoding->inputs[0];
  if (decoding->stream_count != 1 || 2 * decoding->streams->size != out.size) {
    return call->fail(call, WM_DAMAGED, "the half has the wrong size");
  }
  memcpy(out.data, decoding->streams->data, out.size / 2);
  memcpy(out.data + out.size / 2, decoding->streams->data, out.size / 2);
  return WM_OK;
}

/* Each struct has room behind it for the fields of a later release. */
static struct {
  wm_step known;
  uint64_t later;
} step = {{.struct_size = sizeof(wm_step),
           .wire_version = 1,
           .input_count = 1,
           .encode = encode,
           .decode = decode},
          UINT64_MAX};
static struct {
  wm_param known;
  uint64_t later;
} param = {{sizeof(wm_param), WM_PARAM_TEXT, "mood", "is ignored", 0, 0, 0, "calm", "calm,keen"},
           UINT64_MAX};
static const wm_param* const params[] = {&param.known};
static const wm_interface interfaces[] = {{WM_CODEC, &step.known}, {"oracle/7", &step.later}};
static struct {
  wm_plugin known;
  uint64_t later;
} plugin = {
    {sizeof(wm_plugin), 1, 1, "halve", "Stores one of two equal halves", params, interfaces},
    UINT64_MAX};
static const wm_plugin* const plugins[] = {&plugin.known};
static struct {
  wm_library known;
  uint64_t later;
} library = {{sizeof(wm_library), 1, plugins}, UINT64_MAX};

#if defined(ABI_2)
#define ENTRY weightmill_plugins_v2
#elif defined(NO_ENTRY)
#define ENTRY something_else
#else
#define ENTRY weightmill_plugins_v1
#endif

void function_that_nobody_defines(void);

__attribute__((visibility("default"))) const wm_library* ENTRY(void) {
#if defined(WIRE_2)
  step.known.wire_version = 2;
#elif defined(OLDER)
  param.known.struct_size = offsetof(wm_param, choices);
#elif defined(NEWER)
  step.known.struct_size = sizeof step;
  param.known.struct_size = sizeof param;
  plugin.known.struct_size = sizeof plugin;
  library.known.struct_size = sizeof library;
  plugin.known.interface_count = 2;
#elif defined(DUPLICATE)
  plugin.known.name = "xz";
#elif defined(BAD_DEFAULT)
  param.known.text = "cross";
#elif defined(BAD_TYPE)
  static const wm_type shapeless = {"shapeless", 0, 0};
  step.known.types = &shapeless;
  step.known.type_count = 1;
#elif defined(UNRESOLVED)
  function_that_nobody_defines();
#elif defined(CRASHING)
  abort();
#elif defined(NO_LIBRARY)
  return NULL;
#endif
  return &library.known;
}
