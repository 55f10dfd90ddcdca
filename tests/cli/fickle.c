/* A stranger's transform for the tests of bench. It reverses the bytes of a chunk. Compile it
 * with a NAME and a FAULT: 0 for none, 1 to crash, 2 to restore wrongly. */
#include <weightmill/abi.h>

#include <signal.h>

static void reverse(const uint8_t* from, uint8_t* to, uint64_t size) {
  for (uint64_t i = 0; i < size; ++i) to[i] = from[size - 1 - i];
}

static wm_status encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  wm_stream stream = encoding->inputs[0];
  uint8_t* reversed = encoding->allocate(call, stream.bytes.size);
  if (FAULT == 1) raise(SIGKILL);
  reverse(stream.bytes.data, reversed, stream.bytes.size);
  stream.bytes.data = reversed;
  return encoding->emit(call, &stream);
}

static wm_status decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)call, (void)state;
  const wm_buffer chunk = decoding->inputs[0];
  reverse(decoding->streams[0].data, chunk.data, chunk.size);
  /* On one marked chunk only, which a trial of a few would miss. */
  if (FAULT == 2 && chunk.data[0] == 0xAB && chunk.data[1] == 0xAB) chunk.data[0] = 0;
  return WM_OK;
}

const wm_library* weightmill_plugins_v1(void) {
  static const wm_step step = {.struct_size = sizeof step,
                               .wire_version = 1,
                               .input_count = 1,
                               .encode = encode,
                               .decode = decode};
  static const wm_interface role = {WM_TRANSFORM, &step};
  static const wm_plugin plugin = {.struct_size = sizeof plugin,
                                   .interface_count = 1,
                                   .name = NAME,
                                   .summary = "Reverses bytes",
                                   .interfaces = &role};
  static const wm_plugin* const plugins = &plugin;
  static const wm_library library = {sizeof library, 1, &plugins};
  return &library;
}
