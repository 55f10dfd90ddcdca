/* The weightmill plugin ABI, version 1. Plain C with nothing to link.
 *
 * A plugin library exports one function, weightmill_plugins_v1, which returns constant data.
 *
 * Growth.     A struct that starts with struct_size grows only at its end. Whoever allocates one
 *             sets struct_size to its sizeof, and nobody touches a field beyond that size. All
 *             other structs are frozen. A field that a plugin's struct lacks reads as zero.
 * Ownership.  The host owns every buffer. A pointer that the host passes is valid until the call
 *             returns, and the host copies whatever a plugin passes, unless a comment says more.
 * Failure.    A function fails by returning call->fail(...). When a host function fails, return its
 *             status at once: the host already knows the cause. Nothing may unwind across the ABI.
 * Threads.    Each function says whether calls may overlap. Host functions may be used only by the
 *             thread that received the wm_call.
 * Old hosts.  A host passes over the interfaces, functions and flags that it does not know, and its
 *             structs lack the later fields. Before relying on what is marked "Since 1.N", make
 *             sure that wm_call has abi_minor and that it is at least N.
 */
#ifndef WEIGHTMILL_ABI_H
#define WEIGHTMILL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Values ---------------------------------------------------------------------------------- */

typedef int32_t wm_status;
enum {
  WM_OK = 0,
  WM_DECLINED = 1,    /* no failure: "not for me" or "no more", where a function allows it */
  WM_DAMAGED = 2,     /* the input is damaged or fails a check */
  WM_USAGE = 3,       /* the request is wrong: a parameter, a recipe, a flag */
  WM_ENVIRONMENT = 4, /* I/O, disk space, memory, a missing plugin */
  WM_FAULT = 5,       /* a bug in a plugin */
  WM_CANCELLED = 6    /* the user stopped the work */
};

typedef struct wm_bytes {
  const uint8_t* data;
  uint64_t size;
} wm_bytes;

typedef struct wm_buffer {
  uint8_t* data;
  uint64_t size;
} wm_buffer;

/* A name from a file: any bytes, not terminated. Every `const char*` is terminated UTF-8. */
typedef struct wm_text {
  const char* data;
  uint64_t size;
} wm_text;

/* An open lower-case name plus block geometry: {"bf16", 2, 1}, {"q4_k", 144, 256}. A tensor whose
 * geometry is unknown, or that is made of several parts, has zero for both numbers. */
typedef struct wm_type {
  const char* name;
  uint32_t block_bytes;
  uint32_t block_items;
} wm_type;

/* The name of the type {WM_TYPE_BYTES, 1, 1}: bytes that nobody described. */
#define WM_TYPE_BYTES "bytes"

/* ---- Parameters and calls -------------------------------------------------------------------- */

enum { WM_PARAM_INT = 1, WM_PARAM_BOOL = 2, WM_PARAM_TEXT = 3, WM_PARAM_LIST = 4 };

/* A declared parameter. The host checks recipes against it and prints it as help. */
typedef struct wm_param {
  uint32_t struct_size;
  uint32_t kind;
  const char* name;
  const char* help;
  int64_t integer; /* the default of an INT or BOOL */
  int64_t minimum; /* the range of an INT, inclusive */
  int64_t maximum;
  const char* text;    /* the default of a TEXT; a LIST is empty by default */
  const char* choices; /* the values that a TEXT may take, as "a,b,c"; NULL allows any */
} wm_param;

typedef struct wm_value {
  uint32_t struct_size;
  uint32_t list_size;
  const char* name;
  int64_t integer;
  const char* text;
  const char* const* list;
} wm_value;

/* The first argument of every function on either side. */
typedef struct wm_call wm_call;
struct wm_call {
  uint32_t struct_size;
  /* Checked values, in declared order. Decoding and reading get none: they may not need any. */
  uint32_t value_count;
  const wm_value* const* values;
  /* Records a cause and returns `status`. The host adds the file, tensor and step. */
  wm_status (*fail)(wm_call* call, wm_status status, const char* sentence);
  /* Tells the user something. Each different sentence is shown once. */
  void (*note)(wm_call* call, const char* sentence);
  /* Dirty memory, aligned to 64 bytes, valid until the call returns. NULL means WM_ENVIRONMENT. */
  uint8_t* (*scratch)(wm_call* call, uint64_t size);
  uint64_t abi_minor; /* Since 1.1. N, if the host knows all that is marked "Since 1.N" */
};

/* ---- Transforms and codecs ------------------------------------------------------------------- */

/* Both take a wm_step. What a transform emits is open to later steps; what a codec emits is final.
 */
#define WM_TRANSFORM "transform/1"
#define WM_CODEC "codec/1"

/* Input data has no alignment and no readable slack, and need not be whole blocks or rows. */
typedef struct wm_stream {
  const char* name; /* in an emitted stream, NULL keeps the first input's name */
  wm_type type;
  uint64_t row_bytes; /* 0: no rows are known */
  wm_bytes bytes;
} wm_stream;

typedef struct wm_encoding {
  uint32_t struct_size;
  uint32_t input_count;
  uint32_t context_count;
  const wm_stream* inputs;
  const wm_stream* contexts; /* read-only; decode is lent the same bytes */
  /* Decode gets neither of these two, nor any type or row length: put what it needs in a header. */
  const wm_stream* chunk; /* the whole chunk, before any step */
  uint64_t position;      /* of the chunk in its tensor's part, in bytes */
  /* Like scratch, but valid until the chunk is done: the place for streams to emit. */
  uint8_t* (*allocate)(wm_call* call, uint64_t size);
  /* Adds an output. Its bytes are not copied: they lie in allocated memory or in an input. */
  wm_status (*emit)(wm_call* call, const wm_stream* stream);
  /* Sets the private header, which decode gets back. It is empty by default. */
  wm_status (*set_header)(wm_call* call, wm_bytes header);
  wm_bytes terms; /* Since 1.1. Those of the wm_offer that lends the contexts; else empty */
  /* Since 1.1. An optional hint that the first `size` bytes of the first input have been read, so
   * that the host can take their checksum while they are in cache. Every 16 KiB is enough. */
  void (*progress)(wm_call* call, uint64_t size);
} wm_encoding;

/* Everything here comes from an archive and may be damaged, except that input_count and
 * context_count are as the step declares and wire_version is one that it decodes. */
typedef struct wm_decoding {
  uint32_t struct_size;
  uint32_t wire_version;
  uint32_t stream_count;
  uint32_t context_count;
  uint32_t input_count;
  wm_bytes header;
  const wm_bytes* streams; /* what encode emitted, in order */
  const wm_bytes* contexts;
  const wm_buffer* inputs; /* dirty, unaligned and exactly sized: write every byte */
  /* Since 1.1. Likewise, and a promise: the first `size` bytes of the first input are final. */
  void (*progress)(wm_call* call, uint64_t size);
} wm_decoding;

typedef struct wm_step {
  uint32_t struct_size;
  uint32_t wire_version; /* the one that encode writes; decode reads it and all from 1 up */
  uint32_t input_count;
  uint32_t min_contexts;
  uint32_t max_contexts;
  /* The types that the step is made for, for help and `plugins check`. None means any. */
  uint32_t type_count;
  const wm_type* types;
  /* The streams that a transform may emit, as "a,b". NULL: one, under the input's name. With a plan
   * this is only shown as help. */
  const char* outputs;
  /* Optional, for outputs that depend on the type. Emits, empty, each stream that encode may emit
   * for these empty inputs, or declines. Calls may overlap. */
  wm_status (*plan)(wm_call* call, const wm_encoding* encoding);
  /* Optional: the scratch and private memory that encoding this many bytes takes. */
  uint64_t (*memory)(wm_call* call, uint64_t input_size);
  /* Optional: a cache for one thread at a time, such as a library's context. It may not change the
   * output, and it is used again after a failure. */
  wm_status (*create)(wm_call* call, void** state);
  void (*destroy)(void* state);
  /* Calls overlap, each with a state of its own. The same input must give the same output on every
   * machine. WM_DECLINED leaves the inputs to the next step, and drops whatever was emitted. */
  wm_status (*encode)(wm_call* call, void* state, const wm_encoding* encoding);
  wm_status (*decode)(wm_call* call, void* state, const wm_decoding* decoding);
} wm_step;

/* ---- Codecs around a whole file -------------------------------------------------------------- */

#define WM_WRAP "wrap/1"

typedef struct wm_flow {
  uint32_t struct_size;
  uint32_t last;    /* no input follows this */
  wm_bytes input;   /* run moves its start past what it consumed */
  wm_buffer output; /* run moves its start past what it produced */
} wm_flow;

/* Calls on one state never overlap. */
typedef struct wm_wrap {
  uint32_t struct_size;
  /* From the first 4096 bytes of a file: 0 if it is not this codec's, and 100 if it surely is, so
   * that a failure to decode it is damage. With any bid between, as a codec without a magic number
   * makes, the host tries it and takes a failure for a no. */
  uint32_t (*bid)(wm_text path, wm_bytes head);
  /* The memory that encoding takes. The host lowers `threads` until it fits. */
  uint64_t (*memory)(wm_call* call, uint32_t threads);
  /* The encoded bytes may not depend on `threads` or on how the input is cut. */
  wm_status (*begin_encode)(wm_call* call, uint32_t threads, void** state);
  wm_status (*begin_decode)(wm_call* call, uint64_t memory_limit, void** state);
  /* Makes progress. Returns WM_DECLINED once the last input is consumed and all is produced. */
  wm_status (*run)(wm_call* call, void* state, wm_flow* flow);
  void (*end)(void* state); /* after every begin that succeeded, whatever run returned */
} wm_wrap;

/* ---- The catalog ----------------------------------------------------------------------------- */

enum { WM_FILE_EXECUTABLE = 1, WM_FILE_FOLDER = 2 /* an empty folder */ };

typedef struct wm_file {
  uint32_t struct_size;
  uint32_t flags;
  wm_text path; /* relative, with "/" between its names */
  uint64_t size;
  const uint8_t* sha256; /* 32 bytes, or NULL while unknown */
  const char* reader;    /* the plugin that described it, or "" */
} wm_file;

/* Typed bytes of a file. The geometry is never zero: use WM_TYPE_BYTES for the unknown. */
typedef struct wm_part {
  const char* name; /* "data" as a rule */
  wm_type type;
  uint64_t offset;
  uint64_t size;
  uint64_t row_bytes; /* 0: no rows */
} wm_part;

enum {
  WM_TENSOR_INNERMOST_FIRST = 1, /* its format writes shapes in reverse */
  /* Since 1.1. No tensor of the model, such as a storage, a tile or one that was dropped. */
  WM_TENSOR_HIDDEN = 2
};

typedef struct wm_tensor {
  uint32_t struct_size;
  uint32_t flags;
  uint32_t rank;
  uint32_t part_count;
  wm_text name;
  wm_type type;
  const char* label;     /* the type as its format spells it; NULL: the name in capitals */
  const uint64_t* shape; /* outermost first, in items */
  /* NULL when row-major. Else the distance in items for each dimension, within the one part. The
   * host resolves strides: views and tensor writers never see any. */
  const uint64_t* strides;
  const wm_part* parts;
  uint64_t file; /* set by the host */
} wm_tensor;

/* A scalar of a file's metadata, as text. A number is in decimal; a bool is "true" or "false". */
typedef struct wm_attribute {
  uint32_t struct_size;
  wm_text key;
  wm_text value;
  uint64_t file; /* set by the host */
} wm_attribute;

/* The getters fill a struct whose struct_size the caller has set. What it points at stays valid
 * for the whole call. */
typedef struct wm_catalog {
  uint32_t struct_size;
  uint64_t file_count;
  uint64_t tensor_count;
  uint64_t attribute_count;
  wm_status (*file)(wm_call* call, uint64_t index, wm_file* file);
  wm_status (*tensor)(wm_call* call, uint64_t index, wm_tensor* tensor);
  wm_status (*attribute)(wm_call* call, uint64_t index, wm_attribute* attribute);
  /* Since 1.1. Reads a file, as wm_source does. A writer may only if it needs TENSORS. */
  wm_status (*read)(wm_call* call, uint64_t file, uint64_t offset, wm_buffer into);
} wm_catalog;

/* ---- Readers of model files ------------------------------------------------------------------ */

#define WM_READER "reader/1"

#define WM_SIZE_UNKNOWN UINT64_MAX

typedef struct wm_source {
  uint32_t struct_size;
  wm_text path;
  uint64_t size; /* WM_SIZE_UNKNOWN for a pipe, where each read starts at the end of the last */
  /* Fills all of `into`. Reading past the end fails as a truncated file. */
  wm_status (*read)(wm_call* call, uint64_t offset, wm_buffer into);
} wm_source;

/* A part that ends past the file's end fails as a truncated file. Parts may overlap. */
typedef struct wm_description {
  uint32_t struct_size;
  wm_status (*add_tensor)(wm_call* call, const wm_tensor* tensor);
  wm_status (*add_attribute)(wm_call* call, const wm_attribute* attribute);
  /* Since 1.1. Names a tensor that the reader cannot give, or with no name the weights of the whole
   * file. `cause` says what it is, as in "it is sparse". A reader that then declines is still
   * heard, unless a lower bid describes the file. */
  wm_status (*omit)(wm_call* call, wm_text tensor, const char* cause);
} wm_description;

/* Since 1.1. A tensor of the catalog as a box within a larger one of the same type and rank. */
typedef struct wm_tile {
  uint64_t tensor;
  const uint64_t* start; /* its first index in each dimension */
} wm_tile;

#define WM_FILE_MISSING UINT64_MAX
#define WM_FILE_NOT_WANTED (UINT64_MAX - 1)

typedef struct wm_linking {
  uint32_t struct_size;
  uint64_t file;             /* the one that the reader described */
  const wm_catalog* catalog; /* its counts grow when find adds a file */
  /* Finds a file by its path from the folder of `file`. Gives its index, or WM_FILE_MISSING, or
   * WM_FILE_NOT_WANTED when the user asked for `file` alone. What is found belongs to the weight
   * set that `file` leads. */
  wm_status (*find)(wm_call* call, wm_text path, uint64_t* index);
  /* Takes a tensor out of the model. Its bytes keep their type. */
  wm_status (*set_aside)(wm_call* call, uint64_t tensor);
  /* Since 1.1. Adds a tensor in a file that find gave, unless an archive's catalog has it. */
  wm_status (*add_tensor)(wm_call* call, uint64_t file, const wm_tensor* tensor);
  /* Since 1.1. Adds to `file` a tensor without parts, which the tiles cover exactly once. */
  wm_status (*add_tiled)(wm_call* call, const wm_tensor* tensor, const wm_tile* tiles,
                         uint64_t count);
  /* Since 1.1. As in wm_description. */
  wm_status (*omit)(wm_call* call, wm_text tensor, const char* cause);
} wm_linking;

/* Calls may overlap. */
typedef struct wm_reader {
  uint32_t struct_size;
  /* From 0 (not mine) to 100 (certain); the highest bid describes the file. `head` is its first
   * 4096 bytes or all of it. Bid 1 on a name alone, so as to say why such a file is not valid. */
  uint32_t (*bid)(wm_text path, wm_bytes head);
  /* Only after a bid above 0. WM_DECLINED leaves the file to a lower bid, or as plain bytes. */
  wm_status (*describe)(wm_call* call, const wm_source* source, const wm_description* out);
  /* Optional, for each of its files once all are described: checks a set that makes one model.
   * The calls for one input never overlap and share `*state`, which starts NULL. Between them the
   * catalog only grows at its ends, so the state may hold an index of it. */
  wm_status (*link)(wm_call* call, void** state, const wm_source* source,
                    const wm_linking* linking);
  void (*end_links)(void* state); /* optional: after the last call, for a state that is not NULL */
  /* Since 1.1. Raise it when describe says more than it did, and set it if describe omits or hides.
   * The files of an archive that an earlier revision described are then described again. Deltas pin
   * tensors by name, so keep every name that an earlier revision gave, if only as a hidden one. */
  uint32_t revision;
  /* Since 1.1. Optional: for `verify`, checks what describe does not, such as the format's own
   * checksums. It may read all of a file that it described. */
  wm_status (*check)(wm_call* call, const wm_source* source);
} wm_reader;

/* ---- Conventions, since 1.1 ------------------------------------------------------------------ */

/* What an ecosystem makes of the names and places of files: which of them its loaders take. */
#define WM_CONVENTION "convention/1"

typedef struct wm_arranging {
  uint32_t struct_size;
  const wm_catalog* catalog; /* described and linked */
  wm_text root;              /* "" or a folder ending in "/": the model is sought only there */
  /* The first file whose weight set has `file`, which is itself if there is no other. */
  wm_status (*leader)(wm_call* call, uint64_t file, uint64_t* leader);
  /* Puts `member` in the weight set that `file` leads. */
  wm_status (*join)(wm_call* call, uint64_t file, uint64_t member);
  /* Says that the set of `file` lacks the file with this name in its folder. */
  wm_status (*miss)(wm_call* call, uint64_t file, wm_text name);
  /* Of the clashing sets of one folder, the highest rank wins. Those above 0 are forms of one
   * model, so a loser is left out; one of rank 0 keeps its tensors under longer names. */
  wm_status (*rank)(wm_call* call, uint64_t file, uint32_t rank);
  /* Takes a file out of the model unless the user chooses it. With a NULL cause the user is not
   * told, which is right only if the same bytes lie at another path. */
  wm_status (*pass_over)(wm_call* call, uint64_t file, const char* cause);
  /* Makes any damage in a file no reason to refuse the input. */
  wm_status (*excuse)(wm_call* call, uint64_t file);
} wm_arranging;

/* Calls may overlap, and get no values. */
typedef struct wm_convention {
  uint32_t struct_size;
  wm_status (*arrange)(wm_call* call, const wm_arranging* arranging);
} wm_convention;

/* ---- Readers of archives --------------------------------------------------------------------- */

#define WM_ARCHIVE "archive/1"

/* A range of a file or of a tensor's part. */
typedef struct wm_range {
  uint64_t index;
  uint64_t part; /* 0 for a file */
  uint64_t offset;
  uint64_t size;
} wm_range;

/* A range of the source. */
typedef struct wm_extent {
  uint64_t offset;
  uint64_t size;
} wm_extent;

/* Bytes of a file, made by one step with one input from streams that lie in the source. */
typedef struct wm_stored {
  uint32_t struct_size;
  uint32_t wire_version;
  const char* step; /* NULL: the one stream is the bytes themselves */
  wm_bytes header;
  const wm_extent* streams;
  uint64_t stream_count;
} wm_stored;

enum {
  WM_OPEN_QUICK = 1,    /* read as little as will do */
  WM_OPEN_THOROUGH = 2, /* check all framing */
  WM_OPEN_SALVAGE = 3   /* pass over damage and report all that can be found */
};

/* An archive of the host's records calls set_manifest, add_record for each, then set_summary; a
 * salvage needs only one of the two. Any other archive calls add_file and add_stored, and the host
 * then describes those files with its readers. */
typedef struct wm_contents {
  uint32_t struct_size;
  uint32_t mode;
  wm_status (*set_manifest)(wm_call* call, wm_bytes manifest);
  /* From a pipe, the host reads the record itself: it must start at the end of the last read. */
  wm_status (*add_record)(wm_call* call, const wm_range* holds, wm_extent record);
  wm_status (*set_summary)(wm_call* call, wm_bytes summary);
  /* Files are numbered from 0 in the order of these calls. */
  wm_status (*add_file)(wm_call* call, const wm_file* file);
  wm_status (*add_stored)(wm_call* call, const wm_range* holds, const wm_stored* stored);
} wm_contents;

/* Calls may overlap. */
typedef struct wm_archive {
  uint32_t struct_size;
  uint32_t reads_pipes; /* if 0, the host first copies a pipe to scratch disk */
  uint32_t (*bid)(wm_text path, wm_bytes head); /* as for wm_reader */
  wm_status (*open)(wm_call* call, const wm_source* source, const wm_contents* out);
} wm_archive;

/* ---- Views ----------------------------------------------------------------------------------- */

#define WM_VIEW "view/1"

enum { WM_VIEW_KEEP = 0, WM_VIEW_DROP = 1, WM_VIEW_COMPUTE = 2 };

typedef struct wm_view_plan {
  uint32_t struct_size;
  uint32_t action; /* WM_VIEW_KEEP on entry */
  wm_type type;    /* of a computed tensor, which keeps its name and shape; the name is constant */
} wm_view_plan;

typedef struct wm_computing {
  uint32_t struct_size;
  const wm_tensor* tensor; /* the view's input */
  uint64_t first_item;     /* in row-major order */
  wm_buffer output;        /* whole blocks of the planned type; unaligned */
  /* Reads a part of the input, from an offset within that part. */
  wm_status (*read)(wm_call* call, uint64_t part, uint64_t offset, wm_buffer into);
  /* Since 1.1. For a wm_derivation: its header and its inputs, of which `tensor` is the first. */
  wm_bytes header;
  uint64_t input_count;
  const wm_tensor* const* inputs;
  wm_status (*read_input)(wm_call* call, uint64_t input, uint64_t part, uint64_t offset,
                          wm_buffer into);
} wm_computing;

/* Since 1.1. A new tensor that compute makes from others. It stands where its first input does. */
typedef struct wm_derivation {
  uint32_t struct_size;
  uint32_t rank;
  wm_text name;
  wm_type type; /* the name is constant */
  const uint64_t* shape;
  const uint64_t* inputs;
  uint64_t input_count;
  wm_bytes header; /* private to the view */
} wm_derivation;

/* Since 1.1. Tensors are numbered as in the catalog, which these calls do not change. */
typedef struct wm_planning {
  uint32_t struct_size;
  /* The tensors as the earlier views left them. Those that were dropped are hidden, and can still
   * be inputs. */
  const wm_catalog* catalog;
  wm_status (*read)(wm_call* call, uint64_t tensor, uint64_t part, uint64_t offset, wm_buffer into);
  wm_status (*rename)(wm_call* call, uint64_t tensor, wm_text name);
  wm_status (*drop)(wm_call* call, uint64_t tensor);
  wm_status (*derive)(wm_call* call, const wm_derivation* derivation);
  /* Says why the view cannot take a tensor. An export fails; an open model goes without it. */
  wm_status (*refuse)(wm_call* call, uint64_t tensor, const char* cause);
} wm_planning;

/* Calls may overlap. */
typedef struct wm_view {
  uint32_t struct_size;
  wm_status (*plan)(wm_call* call, const wm_tensor* tensor, wm_view_plan* plan);
  wm_status (*compute)(wm_call* call, const wm_computing* computing); /* NULL if never planned */
  /* Since 1.1. Optional: plans with all tensors in sight. Two that end with one name are an error.
   * Each that it leaves alone then goes to plan, which may be NULL if this is set. An older host
   * calls plan alone, and without one it refuses the library. */
  wm_status (*plan_model)(wm_call* call, const wm_planning* planning);
} wm_view;

/* ---- Writers --------------------------------------------------------------------------------- */

#define WM_WRITER "writer/1"

enum {
  WM_NEEDS_RECORDS = 1,     /* exact files, as the records that the recipe's rules make */
  WM_NEEDS_WHOLE_FILES = 2, /* exact files, once each, so that the input may be a pipe */
  WM_NEEDS_FILE_RANGES = 3, /* exact files, in any order */
  WM_NEEDS_TENSORS = 4      /* tensors after the views: at least one, with distinct names */
};

typedef struct wm_piece {
  uint32_t struct_size;
  wm_range holds;
  wm_bytes bytes; /* those bytes or their record, valid until the next piece is asked for */
  /* Since 1.1. If not 0, the size of a record that the host keeps, and `bytes` is empty. Only a
   * writer with WM_WRITER_GATHERS gets such a piece. */
  uint64_t kept;
} wm_piece;

typedef struct wm_writing {
  uint32_t struct_size;
  const wm_catalog* catalog;
  /* The codec around the output and its values, for a format that records them; NULL if none. */
  const char* wrap;
  const wm_value* const* wrap_values;
  uint64_t wrap_value_count;
  /* Gives the next piece, or WM_DECLINED after the last; the host works ahead on all cores.
   * RECORDS come in the order of the files. WHOLE_FILES come each in order but side by side. */
  wm_status (*next)(wm_call* call, wm_piece* piece);
  /* For FILE_RANGES and TENSORS: makes next give these ranges, in order, cut at whole blocks. */
  wm_status (*pull)(wm_call* call, const wm_range* ranges, uint64_t count);
  /* For FILE_RANGES, before a pull: reads all files, after which each has its sha256. */
  wm_status (*digest_files)(wm_call* call);
  /* For RECORDS: what an archive must store before them and after them. The bytes stay valid. */
  wm_status (*manifest)(wm_call* call, wm_bytes* manifest);
  wm_status (*summary)(wm_call* call, wm_bytes* summary);
  /* For a writer of a folder: declares a file. They are numbered from 0 in order. */
  wm_status (*create)(wm_call* call, const wm_file* file);
  /* Appends to a declared file, or with `file` 0 to the only output. */
  wm_status (*write)(wm_call* call, uint64_t file, wm_bytes bytes);
  /* Since 1.1. For TENSORS: the first tensor that has its values from the same stored bytes in the
   * same way, as tied weights do. That is the tensor itself if there is no other. */
  wm_status (*alias)(wm_call* call, uint64_t tensor, uint64_t* first);
  /* Since 1.1. For TENSORS: the host warns of each tensor that is never pulled, and this gives it
   * the cause. With NULL it does not warn, which is right only if the output stands for that
   * tensor. */
  wm_status (*omit)(wm_call* call, uint64_t tensor, const char* cause);
  /* Since 1.1. As write, for the `count` oldest of the records that the host keeps. It lets them
   * go. */
  wm_status (*write_kept)(wm_call* call, uint64_t file, uint64_t count);
} wm_writing;

enum {
  /* Since 1.1. The output must load as one model. The writer is shown the winning weight set alone,
   * and the host refuses a set that lacks a tensor, unless the user excluded that, and a folder in
   * which an older model would stay. */
  WM_WRITER_ONE_MODEL = 1,
  /* Since 1.1. For RECORDS: the writer needs only their sizes. The host may then keep all of them
   * where they were made, and have its workers write them. Those that wait count as the writer's
   * memory. */
  WM_WRITER_GATHERS = 2,
  /* Since 1.1. For WHOLE_FILES: before it asks for a piece, the writer declares each of the input's
   * files under the same number. The host may then have its workers fill them, and give no piece.
   */
  WM_WRITER_IN_PLACE = 4
};

/* Calls may overlap. Nothing reaches its final name unless write returns WM_OK. */
typedef struct wm_writer {
  uint32_t struct_size;
  uint32_t needs;
  uint32_t writes_folder;
  uint64_t memory; /* its own buffers, which the host counts against the budget */
  wm_status (*write)(wm_call* call, const wm_writing* writing);
  uint64_t flags; /* Since 1.1. */
} wm_writer;

/* ---- The library ----------------------------------------------------------------------------- */

/* The host passes over an id that it does not know. */
typedef struct wm_interface {
  const char* id;
  const void* table;
} wm_interface;

typedef struct wm_plugin {
  uint32_t struct_size;
  uint32_t param_count;
  uint32_t interface_count;
  const char* name; /* lower-case letters, digits, "-" and "_"; archives store it */
  const char* summary;
  const wm_param* const* params;
  const wm_interface* interfaces;
} wm_plugin;

typedef struct wm_library {
  uint32_t struct_size;
  uint32_t plugin_count;
  const wm_plugin* const* plugins;
} wm_library;

/* The one symbol that a plugin library exports. The library is never unloaded. */
__attribute__((visibility("default"))) const wm_library* weightmill_plugins_v1(void);

#ifdef __cplusplus
}
#endif

#endif
