/* A transform in plain C, for pruned weights. It emits "mask", with a bit for each block that is
 * not all zeros, and "values", which are those blocks. The header is the size of a block, in one
 * byte. */
#include <stddef.h>
#include <string.h>
#include <weightmill/abi.h>

static int is_zero(const uint8_t* block, uint64_t size) {
  while (size != 0 && block[size - 1] == 0) --size;
  return size == 0;
}

static wm_status encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  const wm_stream* input = &encoding->inputs[0];
  const uint8_t width = (uint8_t)input->type.block_bytes;
  if (width != input->type.block_bytes || input->bytes.size % width != 0) return WM_DECLINED;

  const uint64_t count = input->bytes.size / width;
  const uint64_t mask_size = (count + 7) / 8;
  uint8_t* mask = encoding->allocate(call, mask_size);
  uint8_t* values = encoding->allocate(call, input->bytes.size);
  if (mask == NULL || values == NULL) return WM_ENVIRONMENT;

  memset(mask, 0, mask_size); /* The host's memory is dirty. */
  uint64_t kept = 0;
  for (uint64_t at = 0; at < count; ++at) {
    const uint8_t* block = input->bytes.data + at * width;
    if (is_zero(block, width)) continue;
    mask[at / 8] |= (uint8_t)(1 << at % 8);
    memcpy(values + kept++ * width, block, width);
  }
  if ((count - kept) * 100 < count * (uint64_t)call->values[0]->integer) return WM_DECLINED;

  const wm_stream mask_stream = {"mask", {WM_TYPE_BYTES, 1, 1}, 0, {mask, mask_size}};
  const wm_stream value_stream = {"values", input->type, 0, {values, kept * width}};
  wm_status status = encoding->set_header(call, (wm_bytes){&width, 1});
  if (status == WM_OK) status = encoding->emit(call, &mask_stream);
  if (status == WM_OK) status = encoding->emit(call, &value_stream);
  return status;
}

static wm_status decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  const wm_buffer out = decoding->inputs[0];
  const uint64_t width = decoding->header.size == 1 ? decoding->header.data[0] : 0;
  if (width == 0 || out.size % width != 0 || decoding->stream_count != 2 ||
      decoding->streams[0].size != (out.size / width + 7) / 8) {
    return call->fail(call, WM_DAMAGED, "the header or the mask has the wrong size");
  }
  const uint8_t* mask = decoding->streams[0].data;
  const wm_bytes values = decoding->streams[1];

  memset(out.data, 0, out.size);
  uint64_t used = 0;
  for (uint64_t at = 0; at < out.size / width; ++at) {
    if ((mask[at / 8] >> at % 8 & 1) == 0) continue;
    if (values.size - used < width) return call->fail(call, WM_DAMAGED, "values are missing");
    memcpy(out.data + at * width, values.data + used, width);
    used += width;
  }
  return used == values.size ? WM_OK : call->fail(call, WM_DAMAGED, "values are left over");
}

static const wm_step step = {.struct_size = sizeof(wm_step),
                             .wire_version = 1,
                             .input_count = 1,
                             .outputs = "mask,values",
                             .encode = encode,
                             .decode = decode};

static const wm_param min_zeros = {.struct_size = sizeof(wm_param),
                                   .kind = WM_PARAM_INT,
                                   .name = "min_zeros",
                                   .help = "decline a chunk with a smaller percentage of zeros",
                                   .integer = 10,
                                   .maximum = 100};

static const wm_param* const params[] = {&min_zeros};
static const wm_interface interfaces[] = {{WM_TRANSFORM, &step}};

static const wm_plugin plugin = {.struct_size = sizeof(wm_plugin),
                                 .name = "sparse",
                                 .summary = "Takes the zeros out, and keeps a mask of their places",
                                 .param_count = 1,
                                 .params = params,
                                 .interface_count = 1,
                                 .interfaces = interfaces};

const wm_library* weightmill_plugins_v1(void) {
  static const wm_plugin* const plugins[] = {&plugin};
  static const wm_library library = {sizeof(wm_library), 1, plugins};
  return &library;
}
