/* A storage in which every URL is one file of 300 bytes, sound and with each fault. */
#include <stdlib.h>
#include <string.h>
#include <weightmill/storage.h>

/* clang-format off */
#define ALL(X)                                                                  \
  X(storage_sound) X(storage_has_capitals) X(storage_ends_badly)                \
  X(storage_counts_versions) X(storage_keeps_other_bytes) X(storage_overruns)   \
  X(storage_ignores_offset) X(storage_skips_a_byte)
/* clang-format on */

#define ENUMERATE(name) name,
typedef enum { ALL(ENUMERATE) } fault_kind;

static wm_status begin(wm_call* call, void** session) {
  (void)call;
  *session = NULL;
  return WM_OK;
}

static void close_file(void* file) { (void)file; }

static wm_status open_file(fault_kind fault, wm_call* call, const wm_opening* opening) {
  static char version;
  const uint8_t head[] = {0, fault == storage_keeps_other_bytes ? 9 : 1};
  if (fault == storage_counts_versions) ++version;
  const wm_entry entry = {sizeof(wm_entry), 0, {"", 0}, 300, {&version, 1}, NULL};
  const wm_status status = opening->keep(call, 0, (wm_bytes){head, sizeof head});
  return status != WM_OK ? status : opening->found(call, &entry);
}

static wm_status read_range(fault_kind fault, uint64_t offset, wm_buffer into) {
  const uint64_t size = into.size + (fault == storage_overruns) - (fault == storage_skips_a_byte);
  for (uint64_t at = 0; at < size; ++at) {
    into.data[at] = (uint8_t)(at + (fault == storage_ignores_offset ? 0 : offset));
  }
  return WM_OK;
}

#define DECLARE(kind)                                                                             \
  static void kind##_end(void* session) {                                                         \
    (void)session;                                                                                \
    if ((kind) == storage_ends_badly) abort();                                                    \
  }                                                                                               \
  static wm_status kind##_open(wm_call* call, const wm_access* access, const wm_opening* opening, \
                               void** file) {                                                     \
    (void)access, (void)file;                                                                     \
    return open_file(kind, call, opening);                                                        \
  }                                                                                               \
  static wm_status kind##_read(wm_call* call, const wm_access* access, void* file,                \
                               uint64_t offset, wm_buffer into) {                                 \
    (void)call, (void)access, (void)file;                                                         \
    return read_range(kind, offset, into);                                                        \
  }                                                                                               \
  static const wm_storage kind##_table = {                                                        \
      .struct_size = sizeof(wm_storage),                                                          \
      .schemes = (kind) == storage_has_capitals ? "Toy" : "toy",                                  \
      .begin = begin,                                                                             \
      .end = kind##_end,                                                                          \
      .open = kind##_open,                                                                        \
      .read = kind##_read,                                                                        \
      .close = close_file};                                                                       \
  static const wm_interface kind##_interface = {WM_STORAGE, &kind##_table};                       \
  static const wm_plugin kind##_plugin = {.struct_size = sizeof(wm_plugin),                       \
                                          .name = #kind,                                          \
                                          .interfaces = &kind##_interface,                        \
                                          .interface_count = 1};
ALL(DECLARE)

#define LIST(name) &name##_plugin,
static const wm_plugin* const plugins[] = {ALL(LIST)};

const wm_library* weightmill_plugins_v1(void) {
  static const wm_library library = {sizeof(wm_library), sizeof plugins / sizeof(const wm_plugin*),
                                     plugins};
  return &library;
}
