/* Storages, a part of the plugin ABI since 1.1. The rules at the top of abi.h hold here too.
 *
 * A storage serves the names that start with one of its schemes and "://". It does one thing in a
 * call, and blocks until that is done. The host brings the threads: it caches, merges ranges, reads
 * ahead and sends parts side by side.
 *
 * Say only the cause of a failure, and never a secret: the host adds the URL. No function may
 * decline. None gets values, so a storage takes its settings from the environment.
 */
#ifndef WEIGHTMILL_STORAGE_H
#define WEIGHTMILL_STORAGE_H

#include <weightmill/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WM_STORAGE "storage/1"

typedef struct wm_access {
  uint32_t struct_size;
  void* session; /* what begin made */
  /* Call it ten times a second or more while waiting. It fails once the result is not wanted. */
  wm_status (*poll)(wm_call* call);
} wm_access;

/* A file, which may be WM_FILE_EXECUTABLE, or with WM_FILE_FOLDER a folder. */
typedef struct wm_entry {
  uint32_t struct_size;
  uint32_t flags;
  /* In a listing, from the folder that is listed. Else what it is called in an archive, or empty
   * for the last name in its URL. */
  wm_text path;
  uint64_t size;
  wm_text version;       /* differs whenever the bytes do; the same from list as from open */
  const uint8_t* sha256; /* 32 bytes, or NULL if the storage does not know it */
} wm_entry;

typedef struct wm_opening {
  uint32_t struct_size;
  wm_text url;
  uint64_t head_bytes; /* how much of a file's start the host is about to read */
  /* Optional: hands over the start of the file, if that saves a request. Each piece follows the
   * last, or starts again at 0. A storage that cannot read ranges hands over all of the file, which
   * the host then keeps on scratch disk. */
  wm_status (*keep)(wm_call* call, uint64_t offset, wm_bytes bytes);
  /* Call one of these two, last. */
  wm_status (*found)(wm_call* call, const wm_entry* entry);
  wm_status (*absent)(wm_call* call, const char* cause);
} wm_opening;

typedef struct wm_folder_listing {
  uint32_t struct_size;
  wm_text url; /* of a folder that open found */
  /* For each file at any depth, in any order. Folders need be added only if they are empty. */
  wm_status (*add)(wm_call* call, const wm_entry* entry);
} wm_folder_listing;

typedef struct wm_creating {
  uint32_t struct_size;
  uint32_t may_replace; /* if 0, publish fails with WM_USAGE when a file has come to be there */
  wm_text url;          /* it ends in "/" for an empty folder, whose size is 0 */
  uint64_t size;        /* or WM_SIZE_UNKNOWN */
} wm_creating;

enum {
  /* Its names are URLs as in RFC 3986. The host then percent-encodes what it joins to one, and
   * never shows a user, password or query. Otherwise all after "://" is a plain path. */
  WM_STORAGE_ENCODED = 1
};

/* Calls may overlap, also on one file or upload, except that end, close, publish and discard come
 * after all others on their object. A process may fork at any time, and its child goes on using the
 * sessions and files. */
typedef struct wm_storage {
  uint32_t struct_size;
  uint32_t flags;
  const char* schemes; /* in lower case, as "a,b" */
  /* A session serves one command or open model, and begins only once that names a URL. */
  wm_status (*begin)(wm_call* call, void** session);
  void (*end)(void* session);

  /* For a file it sets `*file`, which stands for the version that is there now. */
  wm_status (*open)(wm_call* call, const wm_access* access, const wm_opening* opening, void** file);
  /* Fills all of `into`, or fails with WM_DAMAGED if that version is gone. */
  wm_status (*read)(wm_call* call, const wm_access* access, void* file, uint64_t offset,
                    wm_buffer into);
  void (*close)(void* file); /* for each that is not NULL, after an open that succeeded */
  /* NULL if open finds no folders. */
  wm_status (*list)(wm_call* call, const wm_access* access, const wm_folder_listing* listing);

  /* The rest is zero in a storage that only reads. A file is sent in at most `max_parts` parts,
   * numbered from 0. All but the last have `part_bytes` or more. None is empty, so an empty file
   * has none. */
  uint64_t part_bytes;
  uint64_t max_parts;
  wm_status (*create)(wm_call* call, const wm_access* access, const wm_creating* creating,
                      void** upload);
  wm_status (*send)(wm_call* call, const wm_access* access, void* upload, uint64_t part,
                    wm_bytes bytes);
  /* Makes the file appear, whole. */
  wm_status (*publish)(wm_call* call, const wm_access* access, void* upload);
  /* After every create that succeeded. Frees the upload even if it fails, and takes back what was
   * sent unless that was published. */
  wm_status (*discard)(wm_call* call, const wm_access* access, void* upload);
  /* Deletes a file, or an empty folder by its name in wm_creating. */
  wm_status (*remove)(wm_call* call, const wm_access* access, wm_text url);
} wm_storage;

#ifdef __cplusplus
}
#endif

#endif
