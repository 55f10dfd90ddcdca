/* weightmill from C, and from any language that can call C. See docs/library.md.
 *
 * Ownership.  Whatever a function makes, be it a handle, a result or an error, is the caller's, and
 *             goes with all that it points to in one weightmill_free(). These may be freed in any
 *             order. The library keeps no pointer that it was given, unless a comment says so.
 * Failure.    A function that can fail returns an error, or NULL for success. After an error, what
 *             it would have made is NULL, the buffers that it would have filled hold anything, no
 *             partial output exists, and every handle is as usable as before.
 * Threads.    Any calls may overlap, on one handle too, except that nothing may use options while
 *             they are being set, or a handle while it is being freed. A forked child may go on
 *             using its parent's models.
 * Growth.     A program runs with the release that it was built for and with every later one.
 *             Options are named by text. The library allocates the structs that it gives and they
 *             grow at their ends, which is why a list of them is an array of pointers.
 * Text.       A wm_text came from a file and may hold any bytes. The library puts a NUL after it.
 *             A path need not be UTF-8. No text in a result is NULL.
 * NULL.       `options` may always be NULL, and so may an array whose count is 0.
 */
#ifndef WEIGHTMILL_WEIGHTMILL_H
#define WEIGHTMILL_WEIGHTMILL_H

#include <weightmill/abi.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* Such as "1.1.0". It is constant, and not to be freed. */
const char* weightmill_version(void);

/* Takes NULL too. */
void weightmill_free(const void* made);

typedef struct weightmill_error {
  wm_status status;    /* WM_DAMAGED, WM_USAGE, WM_ENVIRONMENT, WM_FAULT or WM_CANCELLED */
  const char* message; /* a sentence that names the cause */
} weightmill_error;

/* ---- Files in memory ------------------------------------------------------------------------- */

/* Files that serve as inputs, bases and outputs of the calls whose options name this handle. Their
 * names start with "memory://", and "/" makes folders of them. */
typedef struct weightmill_memory weightmill_memory;

/* Results hold this struct by value, so it never grows. */
typedef struct weightmill_names {
  uint64_t count;
  const char* const* names;
} weightmill_names;

weightmill_error* weightmill_memory_new(weightmill_memory** memory);

/* Adds or replaces a file. The bytes are not copied: keep them as they are for as long as a call or
 * a model may read them. */
weightmill_error* weightmill_memory_put(weightmill_memory* memory, const char* name,
                                        const void* data, uint64_t size);

/* Fills `into` from an offset within a piece, and returns WM_OK. WM_CANCELLED cancels the call that
 * wanted the bytes, and any other status is an error of I/O. Any threads may call it at once. It
 * must not unwind or jump out. */
typedef wm_status (*weightmill_reader)(void* user, uint64_t offset, void* into, uint64_t size);

/* Some bytes of a file, which lie at `data` unless there is a `read`. This struct never grows. */
typedef struct weightmill_piece {
  uint64_t size;
  const void* data;
  weightmill_reader read;
  void* user;
} weightmill_piece;

/* As weightmill_memory_put, for a file that is these pieces, end to end. The array is copied. */
weightmill_error* weightmill_memory_put_pieces(weightmill_memory* memory, const char* name,
                                               const weightmill_piece* pieces, uint64_t count);

/* The bytes last until the file is replaced or removed, or `memory` is freed. It refuses a file
 * that was put as pieces. */
weightmill_error* weightmill_memory_get(const weightmill_memory* memory, const char* name,
                                        wm_bytes* bytes);

/* Removes a file, or a folder with all in it, if there is one. Open models go on reading it. */
weightmill_error* weightmill_memory_remove(weightmill_memory* memory, const char* name);

/* The names of all files, sorted. */
weightmill_error* weightmill_memory_list(const weightmill_memory* memory, weightmill_names** names);

/* ---- Options --------------------------------------------------------------------------------- */

/* What a call is asked to do. Each function lists the keys that it takes, and refuses any other, as
 * it does a wrong value. So setting never fails: a mistake, or a lack of memory, is the error of
 * the call that gets these options.
 *
 * A key means what the program's flag of that name does. A key marked + below takes a list, to
 * which each setting adds; of any other the last value counts. Numbers are decimal, sizes are in
 * bytes, and a switch is "1" or "0". The calls that open inputs share these keys:
 *
 *   input+   base+   family   exclude+   model   plugin_dir+   threads   memory
 *   check ("full" or "fast")
 */
typedef struct weightmill_options weightmill_options;

/* NULL if memory has run out. Setting NULL options does nothing. */
weightmill_options* weightmill_options_new(void);

/* Text is copied, here and below. */
void weightmill_options_set(weightmill_options* options, const char* key, const char* value);

/* For weightmill_verify: the tensor of this name must have this SHA-256, given in hex. */
void weightmill_options_expect(weightmill_options* options, const char* name, uint64_t name_size,
                               const char* sha256);

/* Gives "memory://" its meaning. The options, and models opened with them, keep its files alive. */
void weightmill_options_use_memory(weightmill_options* options, weightmill_memory* memory);

enum {
  WEIGHTMILL_NOTE = 1,    /* a warning or a remark for the user */
  WEIGHTMILL_PHASE = 2,   /* a phase of the work starts or ends */
  WEIGHTMILL_PROGRESS = 4 /* the work goes on, or waits; at most 20 times a second */
};

/* It lasts until the listener returns. */
typedef struct weightmill_event {
  void* user;
  uint32_t kind;
  const char* text; /* the note's sentence, or the phase's name */
  uint64_t done;
  uint64_t total; /* in bytes; 0 while unknown */
} weightmill_event;

/* Returns 1 to go on. Otherwise it hears no more, and the call fails with WM_CANCELLED. It runs on
 * the calling thread, may call the library, and must not unwind or jump out. */
typedef int (*weightmill_listener)(const weightmill_event* event);

/* `kinds` is a sum of those above, and it hears no others. It replaces any earlier listener, and
 * hears only the calls that get these options: a model does not keep it. */
void weightmill_options_listen(weightmill_options* options, uint32_t kinds,
                               weightmill_listener listener, void* user);

/* ---- Whole files ----------------------------------------------------------------------------- */

/* A file or tensor that failed a check, was lost or was left out. */
typedef struct weightmill_finding {
  wm_text name;
  wm_text file; /* that holds it, if it was left out; else empty */
  wm_text cause;
} weightmill_finding;

/* Results hold this struct by value, so it never grows. */
typedef struct weightmill_findings {
  uint64_t count;
  const weightmill_finding* const* items;
} weightmill_findings;

typedef struct weightmill_converted {
  uint64_t input_bytes;
  uint64_t output_bytes;
  uint64_t files;
  uint64_t tensors;
  double seconds;
  int exact; /* the output keeps whole files; an export of tensors does not */
  weightmill_names outputs;
  weightmill_findings lost;    /* what a salvage could not restore */
  weightmill_findings omitted; /* what an export goes without */
  const char* recipe;          /* the one that ran */
} weightmill_converted;

/* Packs, restores (with the recipe "unpack"), recompresses or exports. Without a recipe, the
 * output's extension chooses one. `result` may be NULL. With `rm`, a failure may come after the
 * output is whole, which then stays.
 *
 * Keys: the shared ones, and   output   recipe   set+   include+   tensor+   rename+   name   rm
 * part ("I/N")   volume_size   force   allow_damaged   salvage   preserve
 * exact_only (refuses an export, as `weightmill pack` does) */
weightmill_error* weightmill_convert(const weightmill_options* options,
                                     weightmill_converted** result);

typedef struct weightmill_estimated {
  uint64_t input_bytes;
  uint64_t expected_bytes;
  uint64_t expected_bytes_low; /* these two are the ends of a 95% interval */
  uint64_t expected_bytes_high;
  uint64_t sample_bytes; /* what was encoded */
  const char* basis;     /* "exact", "sample", or "bound": the bytes before a writer or wrap */
} weightmill_estimated;

/* The size that weightmill_convert would write. It writes nothing, and needs no `output`.
 *
 * Keys: those of weightmill_convert, and   sample_bytes (about how much to encode) */
weightmill_error* weightmill_estimate(const weightmill_options* options,
                                      weightmill_estimated** result);

typedef struct weightmill_verified {
  uint64_t bytes;
  uint64_t files;
  uint64_t digests; /* the files that were compared with a recorded SHA-256 */
  uint64_t tensors;
  uint64_t excluded; /* the files of `against` that `exclude` kept from being compared */
  double seconds;
  int safe_to_delete; /* all of `against` matched, and deleting it would not harm the input */
  weightmill_findings failures;
} weightmill_verified;

/* Succeeds only if all is well. Alone among these functions it may give a result with its error:
 * once the input is open, the result lists every failure. `result` may be NULL.
 *
 * Keys: the shared ones, and   against+   include+   part ("I/N") */
weightmill_error* weightmill_verify(const weightmill_options* options,
                                    weightmill_verified** result);

/* ---- Families -------------------------------------------------------------------------------- */

typedef struct weightmill_member {
  const char* name;     /* in its folder */
  const char* identity; /* in hex: a digest of its files, however they are packed */
  uint64_t size;
  uint64_t restored_bytes;
  uint64_t files;
  weightmill_names needs;   /* the members that it borrows from */
  weightmill_names missing; /* those that are not there, by the names that they had */
  int needs_base;           /* it was packed with `base` */
} weightmill_member;

typedef struct weightmill_members {
  uint64_t count;
  const weightmill_member* const* items;
} weightmill_members;

/* The archives in a folder.
 *
 * Keys:   family   plugin_dir+ */
weightmill_error* weightmill_list_family(const weightmill_options* options,
                                         weightmill_members** members);

typedef struct weightmill_removed {
  weightmill_names rebased;
  int64_t freed_bytes; /* below 0 if those grew by more than was deleted */
  double seconds;
} weightmill_removed;

/* Packs anew and proves each archive of their folder that needs these, and then deletes them. After
 * a failure every archive still restores. `result` may be NULL.
 *
 * Keys:   input+   recipe   set+   base+   plugin_dir+   threads   memory */
weightmill_error* weightmill_remove(const weightmill_options* options, weightmill_removed** result);

/* ---- Models ---------------------------------------------------------------------------------- */

/* The tensors and files of archives, folders and model files. */
typedef struct weightmill_model weightmill_model;

typedef struct weightmill_file {
  const char* path;
  uint64_t size;
  const char* format; /* the reader that described it, or empty */
  const char* sha256; /* in hex if an archive recorded it, or empty */
} weightmill_file;

typedef struct weightmill_files {
  uint64_t count;
  const weightmill_file* const* items;
} weightmill_files;

/* The files of archives and folders, without reading any of them.
 *
 * Keys: the shared ones but `model`, and   include+ */
weightmill_error* weightmill_list_files(const weightmill_options* options,
                                        weightmill_files** files);

typedef struct weightmill_attribute {
  const char* file;
  wm_text key;
  wm_text value;
} weightmill_attribute;

typedef struct weightmill_need {
  const char* plugin;
  uint32_t wire_version; /* 0 for a reader that named the base's tensors */
  int installed;
} weightmill_need;

typedef struct weightmill_archive {
  const char* path;
  const char* format;
  uint64_t size;
  uint64_t volume; /* from 1; this and the next are 0 unless it is a volume */
  uint64_t volume_count;
  uint64_t need_count;
  const weightmill_need* const* needs;
  uint64_t base_count;
  const weightmill_file* const* base; /* the base model's files that it borrows from */
  weightmill_names family;            /* the archives that hold those, by the names that they had */
  const char* missing_base; /* describes the base, if none was named or found; else empty */
} weightmill_archive;

typedef struct weightmill_contents {
  uint64_t tensor_count;
  uint64_t archive_count;
  const weightmill_archive* const* archives;
  uint64_t file_count;
  const weightmill_file* const* files;
  uint64_t attribute_count;
  const weightmill_attribute* const* attributes;
  weightmill_findings omitted; /* the tensors and files of weights that the model goes without */
} weightmill_contents;

typedef struct weightmill_part {
  const char* name;
  const char* type;
  uint64_t offset; /* in its file */
  uint64_t size;   /* as read: row-major, whatever the strides in the file */
} weightmill_part;

typedef struct weightmill_tensor {
  uint64_t index; /* by which its model reads it */
  wm_text name;
  wm_type type;      /* as recipes match it */
  const char* label; /* the type as its format spells it */
  uint64_t rank;
  const uint64_t* shape; /* outermost first */
  int innermost_first;   /* its format writes the shape in reverse */
  const char* file;
  uint64_t size; /* of all parts */
  uint64_t part_count;
  const weightmill_part* const* parts;
} weightmill_tensor;

typedef struct weightmill_tensors {
  uint64_t count;
  const weightmill_tensor* const* items;
} weightmill_tensors;

/* Bytes of a tensor, whose parts count as laid end to end. This struct never grows. */
typedef struct weightmill_read {
  uint64_t tensor;
  uint64_t offset;
  void* into;
  uint64_t size;
} weightmill_read;

/* Reads only headers. `exclude` names files.
 *
 * Keys: the shared ones, and   allow_damaged (a damaged file is then left out) */
weightmill_error* weightmill_model_open(const weightmill_options* options,
                                        weightmill_model** model);

/* The same model as the views of a recipe show it, such as dequantised. A tensor that a view
 * refuses is omitted, and finding it fails with the reason.
 *
 * Keys:   recipe   set+ */
weightmill_error* weightmill_model_through(const weightmill_model* model,
                                           const weightmill_options* options,
                                           weightmill_model** viewed);

weightmill_error* weightmill_model_contents(const weightmill_model* model,
                                            weightmill_contents** contents);

/* All of them, by index. */
weightmill_error* weightmill_model_tensors(const weightmill_model* model,
                                           weightmill_tensors** tensors);

/* If no tensor has this name, it succeeds and gives NULL. */
weightmill_error* weightmill_model_find(const weightmill_model* model, const char* name,
                                        uint64_t name_size, weightmill_tensor** tensor);

/* The next three take no keys, only a listener. They decode on the model's threads, and check each
 * chunk of an archive against its checksum. A range that goes past the end is an error. */

weightmill_error* weightmill_model_read(const weightmill_model* model,
                                        const weightmill_options* options,
                                        const weightmill_read* reads, uint64_t count);

/* Bytes of one of the model's files, as unpacking would restore them. */
weightmill_error* weightmill_model_read_file(const weightmill_model* model,
                                             const weightmill_options* options, const char* path,
                                             uint64_t offset, void* into, uint64_t size);

/* The digest of each of these tensors, in hex, computed a chunk at a time. */
weightmill_error* weightmill_model_sha256(const weightmill_model* model,
                                          const weightmill_options* options,
                                          const uint64_t* tensors, uint64_t count,
                                          char (*digests)[65]);

/* ---- What is installed ----------------------------------------------------------------------- */

typedef struct weightmill_parameter {
  const char* name;
  const char* help;
  uint32_t kind;   /* WM_PARAM_INT, WM_PARAM_BOOL, WM_PARAM_TEXT or WM_PARAM_LIST */
  int64_t integer; /* the default of an INT or BOOL */
  int64_t minimum; /* the range of an INT, inclusive */
  int64_t maximum;
  const char* text;         /* the default of a TEXT; a LIST is empty by default */
  weightmill_names choices; /* the values that a TEXT may take; none if it takes any */
} weightmill_parameter;

typedef struct weightmill_plugin {
  const char* name;
  const char* summary;
  weightmill_names kinds; /* such as "codec" and "wrap" */
  const char* library;    /* the file that it came from */
  int bundled;
  uint32_t wire_version; /* of a transform or a codec; else 0 */
  uint64_t parameter_count;
  const weightmill_parameter* const* parameters;
} weightmill_plugin;

typedef struct weightmill_plugins {
  uint64_t count;
  const weightmill_plugin* const* items;
} weightmill_plugins;

typedef struct weightmill_recipe {
  const char* name;
  const char* description;
  const char* writer;
  int exact; /* its output keeps whole files */
  const char* text;
} weightmill_recipe;

typedef struct weightmill_recipes {
  uint64_t count;
  const weightmill_recipe* const* items;
} weightmill_recipes;

/* The plugins that a call could use, and the bundled recipes. A library that does not load is a
 * note and no error.
 *
 * Keys:   plugin_dir+ */
weightmill_error* weightmill_list_plugins(const weightmill_options* options,
                                          weightmill_plugins** plugins);
weightmill_error* weightmill_list_recipes(const weightmill_options* options,
                                          weightmill_recipes** recipes);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
