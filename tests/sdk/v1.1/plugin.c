/* A plugin library of release 1.1 that uses all that this release added to the ABI. Never edit it:
 * see docs/compatibility.md. */
#define _POSIX_C_SOURCE 200809L
#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weightmill/relation.h>
#include <weightmill/storage.h>

#define TRY(expression)                     \
  do {                                      \
    const wm_status status_ = (expression); \
    if (status_ != WM_OK) return status_;   \
  } while (0)
#define SIZED(type, name) type name = {.struct_size = sizeof(type)}

static const wm_type kU8 = {"u8", 1, 1};

static wm_text text(const char* string) { return (wm_text){string, strlen(string)}; }
static int is(wm_text name, const char* string) {
  return name.size == strlen(string) && memcmp(name.data, string, name.size) == 0;
}

/* ---- A relation: a U8 tensor is another, XOR the first byte of its sibling "key" ---- */

static wm_status measure(wm_call* call, const wm_tensors* tensors, uint64_t index,
                         wm_measure* out) {
  SIZED(wm_tensor, tensor);
  TRY(tensors->tensor(call, index, &tensor));
  if (strcmp(tensor.type.name, kU8.name) != 0) return WM_DECLINED;
  out->fineness = 8 * 16;
  out->values = out->row_values = tensor.parts[0].size;
  return WM_OK;
}

static wm_status sample(wm_call* call, const wm_tensors* tensors, uint64_t index, uint64_t first,
                        float* values, uint64_t count) {
  uint8_t* bytes = call->scratch(call, count);
  if (!bytes) return WM_ENVIRONMENT;
  TRY(tensors->read(call, index, first, (wm_buffer){bytes, count}));
  for (uint64_t i = 0; i < count; ++i) values[i] = bytes[i];
  return WM_OK;
}

static wm_status relate(wm_call* call, const wm_relating* pair) {
  uint64_t sibling = 0;
  uint8_t key = 0;
  const wm_status found = pair->tensors->sibling(call, pair->target, text("key"), &sibling);
  if (found != WM_OK) return found == WM_DECLINED ? WM_OK : found;
  TRY(pair->tensors->read(call, sibling, 0, (wm_buffer){&key, 1}));
  const wm_loan loan = {.tensor = pair->source, .unit_bytes = 1};
  const wm_offer offer = {.struct_size = sizeof offer,
                          .loan_count = 1,
                          .tensor = pair->target,
                          .unit_bytes = 1,
                          .loans = &loan,
                          .terms = {&key, 1}};
  return pair->offer(call, &offer);
}

static wm_status keyed_encode(wm_call* call, void* state, const wm_encoding* encoding) {
  (void)state;
  if (call->struct_size <= offsetof(wm_call, abi_minor) || call->abi_minor < 1) {
    return call->fail(call, WM_ENVIRONMENT, "the host is too old");
  }
  const wm_bytes input = encoding->inputs[0].bytes;
  const wm_bytes source = encoding->contexts[0].bytes;
  if (encoding->terms.size != 1 || source.size != input.size) return WM_DECLINED;
  for (uint64_t i = 0; i < input.size; ++i) {
    if (input.data[i] != (source.data[i] ^ encoding->terms.data[0])) return WM_DECLINED;
  }
  encoding->progress(call, input.size);
  return encoding->set_header(call, encoding->terms);
}

static wm_status keyed_decode(wm_call* call, void* state, const wm_decoding* decoding) {
  (void)state;
  const wm_buffer input = decoding->inputs[0];
  if (decoding->header.size != 1 || decoding->contexts[0].size != input.size) {
    return call->fail(call, WM_DAMAGED, "this has no key, or another source");
  }
  for (uint64_t i = 0; i < input.size; ++i) {
    input.data[i] = decoding->contexts[0].data[i] ^ decoding->header.data[0];
  }
  decoding->progress(call, input.size);
  return WM_OK;
}

/* ---- A reader of "V11INDEX!", whose 2 x 4 tensor lies as two 2 x 2 tiles in "tiles" ---- */

static uint32_t index_bid(wm_text path, wm_bytes head) {
  (void)path;
  return head.size == 9 && memcmp(head.data, "V11INDEX", 8) == 0 ? 100 : 0;
}

static wm_tensor hidden(const char* name, const wm_part* part) {
  static const uint64_t shape[] = {2, 2};
  return (wm_tensor){.struct_size = sizeof(wm_tensor),
                     .flags = WM_TENSOR_HIDDEN,
                     .rank = 2,
                     .part_count = 1,
                     .name = text(name),
                     .type = kU8,
                     .shape = shape,
                     .parts = part};
}

static wm_status index_describe(wm_call* call, const wm_source* source, const wm_description* out) {
  (void)source;
  const wm_part part = {"data", kU8, 0, 4, 2};
  const wm_tensor magic = hidden("magic", &part);
  TRY(out->add_tensor(call, &magic));
  return out->omit(call, text("described"), "it is only described");
}

static wm_status index_link(wm_call* call, void** state, const wm_source* source,
                            const wm_linking* linking) {
  (void)state, (void)source;
  uint64_t file = 0;
  TRY(linking->find(call, text("tiles"), &file));
  if (file >= WM_FILE_NOT_WANTED) return call->fail(call, WM_DAMAGED, "its tiles are missing");
  static const uint64_t starts[2][2] = {{0, 0}, {0, 2}};
  static const uint64_t shape[] = {2, 4};
  wm_tile tiles[2];
  for (uint64_t i = 0; i < 2; ++i) {
    const wm_part part = {"data", kU8, 4 * i, 4, 2};
    const wm_tensor tile = hidden(i == 0 ? "left" : "right", &part);
    TRY(linking->add_tensor(call, file, &tile));
    for (uint64_t index = 0; index < linking->catalog->tensor_count; ++index) {
      SIZED(wm_tensor, found);
      TRY(linking->catalog->tensor(call, index, &found));
      if (found.file == file && is(found.name, tile.name.data)) {
        tiles[i] = (wm_tile){.tensor = index, .start = starts[i]};
      }
    }
  }
  const wm_tensor whole = {
      .struct_size = sizeof whole, .rank = 2, .name = text("whole"), .type = kU8, .shape = shape};
  TRY(linking->add_tiled(call, &whole, tiles, 2));
  return linking->omit(call, text("linked"), "it is only linked");
}

static wm_status index_check(wm_call* call, const wm_source* source) {
  uint8_t last = 0;
  TRY(source->read(call, 8, (wm_buffer){&last, 1}));
  return last == '!' ? WM_OK : call->fail(call, WM_DAMAGED, "it has no exclamation mark");
}

/* ---- A convention that goes by the names of files ---- */

static wm_status arrange(wm_call* call, const wm_arranging* model) {
  if (model->root.size != 0) return WM_OK;
  uint64_t best = WM_FILE_MISSING;
  for (uint64_t index = 0; index < model->catalog->file_count; ++index) {
    SIZED(wm_file, file);
    TRY(model->catalog->file(call, index, &file));
    if (is(file.path, "average")) TRY(model->rank(call, index, 1));
    if (is(file.path, "best")) TRY(model->leader(call, index, &best));
    if (is(file.path, "best")) TRY(model->rank(call, best, 2));
    if (is(file.path, "best-too")) TRY(model->join(call, best, index));
    if (is(file.path, "broken.safetensors")) TRY(model->excuse(call, index));
    if (is(file.path, "half")) TRY(model->miss(call, index, text("other-half")));
    if (is(file.path, "spare")) TRY(model->pass_over(call, index, "it is a spare"));
  }
  return WM_OK;
}

/* ---- A view that makes "sum" of "a", "b" and the first byte of "c", and renames that ---- */

static wm_status sum_plan(wm_call* call, const wm_planning* planning) {
  uint64_t inputs[2] = {0, 0};
  uint8_t bias = 0;
  SIZED(wm_tensor, first);
  for (uint64_t index = 0; index < planning->catalog->tensor_count; ++index) {
    SIZED(wm_tensor, tensor);
    TRY(planning->catalog->tensor(call, index, &tensor));
    if (is(tensor.name, "a") || is(tensor.name, "b")) {
      inputs[is(tensor.name, "b")] = index;
      first = tensor;
      TRY(planning->drop(call, index));
    } else if (is(tensor.name, "c")) {
      TRY(planning->read(call, index, 0, 0, (wm_buffer){&bias, 1}));
      TRY(planning->rename(call, index, text("bias")));
    } else {
      TRY(planning->refuse(call, index, "it is no part of a sum"));
    }
  }
  const wm_derivation sum = {.struct_size = sizeof sum,
                             .rank = first.rank,
                             .name = text("sum"),
                             .type = kU8,
                             .shape = first.shape,
                             .inputs = inputs,
                             .input_count = 2,
                             .header = {&bias, 1}};
  return first.rank != 0 ? planning->derive(call, &sum) : WM_OK;
}

static wm_status sum_compute(wm_call* call, const wm_computing* computing) {
  const wm_buffer sums = computing->output;
  const wm_buffer term = {call->scratch(call, sums.size), sums.size};
  if (!term.data) return WM_ENVIRONMENT;
  if (!is(computing->inputs[1]->name, "b")) return call->fail(call, WM_FAULT, "this is not b");
  memset(sums.data, computing->header.data[0], sums.size);
  for (uint64_t input = 0; input < computing->input_count; ++input) {
    TRY(computing->read_input(call, input, 0, computing->first_item, term));
    for (uint64_t i = 0; i < sums.size; ++i) sums.data[i] += term.data[i];
  }
  return WM_OK;
}

/* ---- Writers: of one model, of records that the host keeps, and of files in place ---- */

/* The first byte of the first file, then each tensor that is no alias and is not called "odd". */
static wm_status write_model(wm_call* call, const wm_writing* out) {
  uint8_t start = 0;
  TRY(out->catalog->read(call, 0, 0, (wm_buffer){&start, 1}));
  TRY(out->write(call, 0, (wm_bytes){&start, 1}));
  for (uint64_t index = 0; index < out->catalog->tensor_count; ++index) {
    SIZED(wm_tensor, tensor);
    SIZED(wm_piece, piece);
    uint64_t first = 0;
    TRY(out->catalog->tensor(call, index, &tensor));
    TRY(out->alias(call, index, &first));
    if (first != index || is(tensor.name, "odd")) {
      TRY(out->omit(call, index, first != index ? NULL : "it is odd"));
      continue;
    }
    const wm_range all = {index, 0, 0, tensor.parts[0].size};
    TRY(out->pull(call, &all, 1));
    wm_status status = WM_OK;
    while ((status = out->next(call, &piece)) == WM_OK) TRY(out->write(call, 0, piece.bytes));
    if (status != WM_DECLINED) return status;
  }
  return WM_OK;
}

/* The manifest, the records and the summary, end to end. */
static wm_status write_records(wm_call* call, const wm_writing* out) {
  wm_bytes manifest;
  TRY(out->manifest(call, &manifest));
  TRY(out->write(call, 0, manifest));
  SIZED(wm_piece, piece);
  wm_status status = WM_OK;
  while ((status = out->next(call, &piece)) == WM_OK) {
    TRY(piece.kept != 0 ? out->write_kept(call, 0, 1) : out->write(call, 0, piece.bytes));
  }
  if (status != WM_DECLINED) return status;
  wm_bytes summary;
  TRY(out->summary(call, &summary));
  return out->write(call, 0, summary);
}

static wm_status write_files(wm_call* call, const wm_writing* out) {
  for (uint64_t index = 0; index < out->catalog->file_count; ++index) {
    SIZED(wm_file, file);
    TRY(out->catalog->file(call, index, &file));
    TRY(out->create(call, &file));
  }
  SIZED(wm_piece, piece);
  wm_status status = WM_OK;
  while ((status = out->next(call, &piece)) == WM_OK) {
    TRY(out->write(call, piece.holds.index, piece.bytes));
  }
  return status == WM_DECLINED ? WM_OK : status;
}

/* ---- A storage: v11://PATH is PATH in the working folder. Its folders are flat ---- */

enum { kPathBytes = 512, kMostParts = 64 };

typedef struct upload {
  char path[kPathBytes];
  uint32_t may_replace;
  wm_buffer parts[kMostParts];
} upload;

static const char* path_of(wm_text url, char* path) {
  snprintf(path, kPathBytes, "%.*s", (int)(url.size - strlen("v11://")),
           url.data + strlen("v11://"));
  return path;
}

static wm_entry entry_of(const char* name, const struct stat* status) {
  const int is_folder = S_ISDIR(status->st_mode);
  return (wm_entry){.struct_size = sizeof(wm_entry),
                    .flags = is_folder ? WM_FILE_FOLDER : 0,
                    .path = text(name),
                    .size = is_folder ? 0 : (uint64_t)status->st_size,
                    .version = {(const char*)&status->st_mtim, sizeof status->st_mtim},
                    .sha256 = NULL};
}

static wm_status begin(wm_call* call, void** session) {
  *session = malloc(1);
  return *session ? WM_OK : call->fail(call, WM_ENVIRONMENT, "out of memory");
}

static wm_status open_url(wm_call* call, const wm_access* access, const wm_opening* opening,
                          void** file) {
  char path[kPathBytes];
  struct stat status;
  if (!access->session) return call->fail(call, WM_FAULT, "there is no session");
  if (stat(path_of(opening->url, path), &status) != 0) return opening->absent(call, "v11 lacks it");
  const wm_entry entry = entry_of("", &status);
  if (entry.flags == WM_FILE_FOLDER) return opening->found(call, &entry);
  FILE* stream = fopen(path, "rb");
  if (!stream) return call->fail(call, WM_ENVIRONMENT, "v11 cannot open it");
  uint8_t head[16];
  const uint64_t size = fread(head, 1, opening->head_bytes != 0 ? sizeof head : 0, stream);
  wm_status result = opening->keep(call, 0, (wm_bytes){head, size});
  if (result == WM_OK) result = opening->found(call, &entry);
  if (result == WM_OK) *file = stream;
  if (result != WM_OK) fclose(stream);
  return result;
}

static wm_status read_url(wm_call* call, const wm_access* access, void* file, uint64_t offset,
                          wm_buffer into) {
  TRY(access->poll(call));
  const ssize_t size = pread(fileno(file), into.data, into.size, (off_t)offset);
  return (uint64_t)size == into.size ? WM_OK : call->fail(call, WM_DAMAGED, "it has changed");
}

static void close_url(void* file) { fclose(file); }

static wm_status list_url(wm_call* call, const wm_access* access,
                          const wm_folder_listing* listing) {
  (void)access;
  char path[kPathBytes];
  DIR* folder = opendir(path_of(listing->url, path));
  if (!folder) return call->fail(call, WM_ENVIRONMENT, "v11 cannot list it");
  wm_status result = WM_OK;
  for (const struct dirent* found; result == WM_OK && (found = readdir(folder)) != NULL;) {
    struct stat status;
    if (found->d_name[0] == '.' || fstatat(dirfd(folder), found->d_name, &status, 0) != 0) continue;
    const wm_entry entry = entry_of(found->d_name, &status);
    result = listing->add(call, &entry);
  }
  closedir(folder);
  return result;
}

static wm_status create(wm_call* call, const wm_access* access, const wm_creating* creating,
                        void** made) {
  (void)access;
  if (creating->size == 0) return call->fail(call, WM_USAGE, "v11 takes nothing empty");
  upload* its = *made = calloc(1, sizeof(upload));
  if (!its) return call->fail(call, WM_ENVIRONMENT, "out of memory");
  path_of(creating->url, its->path);
  its->may_replace = creating->may_replace;
  return WM_OK;
}

static wm_status send_part(wm_call* call, const wm_access* access, void* made, uint64_t number,
                           wm_bytes bytes) {
  (void)access;
  wm_buffer* part = &((upload*)made)->parts[number];
  *part = (wm_buffer){malloc(bytes.size), bytes.size};
  if (!part->data) return call->fail(call, WM_ENVIRONMENT, "out of memory");
  memcpy(part->data, bytes.data, bytes.size);
  return WM_OK;
}

static wm_status publish(wm_call* call, const wm_access* access, void* made) {
  (void)access;
  const upload* its = made;
  if (strstr(its->path, "unwelcome")) return call->fail(call, WM_ENVIRONMENT, "it is unwelcome");
  const int file =
      open(its->path, O_WRONLY | O_CREAT | (its->may_replace ? O_TRUNC : O_EXCL), 0666);
  if (file < 0) return call->fail(call, WM_USAGE, "v11 cannot create it");
  int is_whole = 1;
  for (const wm_buffer* part = its->parts; part < its->parts + kMostParts && part->data; ++part) {
    is_whole = is_whole && (uint64_t)write(file, part->data, part->size) == part->size;
  }
  return close(file) == 0 && is_whole ? WM_OK : call->fail(call, WM_ENVIRONMENT, "v11 is full");
}

static wm_status discard(wm_call* call, const wm_access* access, void* made) {
  (void)call, (void)access;
  for (int part = 0; part < kMostParts; ++part) free(((upload*)made)->parts[part].data);
  free(made);
  return WM_OK;
}

static wm_status remove_url(wm_call* call, const wm_access* access, wm_text url) {
  (void)access;
  char path[kPathBytes];
  return unlink(path_of(url, path)) == 0 ? WM_OK : call->fail(call, WM_ENVIRONMENT, "it stays");
}

/* ---- The declarations ---- */

#define TABLE(type, ...) (&(const type){.struct_size = sizeof(type), __VA_ARGS__})
#define PLUGIN(its_name, count, ...)                                                        \
  TABLE(wm_plugin, .interface_count = count, .name = its_name, .summary = "Of release 1.1", \
        .interfaces = (const wm_interface[]){__VA_ARGS__})

static const wm_plugin* const kPlugins[] = {
    PLUGIN(
        "v11-keyed", 2,
        {WM_CODEC, TABLE(wm_step, .wire_version = 1, .input_count = 1, .min_contexts = 1,
                         .max_contexts = 1, .encode = keyed_encode, .decode = keyed_decode)},
        {WM_RELATION, TABLE(wm_relation, .measure = measure, .sample = sample, .relate = relate)}),
    PLUGIN("v11-index", 1,
           {WM_READER, TABLE(wm_reader, .bid = index_bid, .describe = index_describe,
                             .link = index_link, .revision = 1, .check = index_check)}),
    PLUGIN("v11-names", 1, {WM_CONVENTION, TABLE(wm_convention, .arrange = arrange)}),
    PLUGIN("v11-sum", 1, {WM_VIEW, TABLE(wm_view, .compute = sum_compute, .plan_model = sum_plan)}),
    PLUGIN("v11-model", 1,
           {WM_WRITER, TABLE(wm_writer, .needs = WM_NEEDS_TENSORS, .write = write_model,
                             .flags = WM_WRITER_ONE_MODEL)}),
    PLUGIN("v11-records", 1,
           {WM_WRITER, TABLE(wm_writer, .needs = WM_NEEDS_RECORDS, .write = write_records,
                             .flags = WM_WRITER_GATHERS)}),
    PLUGIN("v11-files", 1,
           {WM_WRITER, TABLE(wm_writer, .needs = WM_NEEDS_WHOLE_FILES, .writes_folder = 1,
                             .write = write_files, .flags = WM_WRITER_IN_PLACE)}),
    PLUGIN("v11-storage", 1,
           {WM_STORAGE, TABLE(wm_storage, .flags = WM_STORAGE_ENCODED, .schemes = "v11",
                              .begin = begin, .end = free, .open = open_url, .read = read_url,
                              .close = close_url, .list = list_url, .part_bytes = 4096,
                              .max_parts = kMostParts, .create = create, .send = send_part,
                              .publish = publish, .discard = discard, .remove = remove_url)})};

const wm_library* weightmill_plugins_v1(void) {
  static const wm_library library = {sizeof library, sizeof kPlugins / sizeof *kPlugins, kPlugins};
  return &library;
}
