/* Relations, a part of the plugin ABI since 1.1. The rules at the top of abi.h hold here too.
 *
 * A relation codes a tensor given others that hold nearly the same values, such as a quantised one
 * given the floats that it was made from. Its plugin is also a step with one input.
 *
 *   1. The host has each tensor measured and sampled, by the first relation that knows it.
 *   2. It pairs tensors whose names or samples agree, and asks every relation about each pair.
 *   3. The relation offers: these bytes can be coded given those.
 *   4. The host tries each offer on a sample and keeps the best. For each chunk it then runs the
 *      step, with one context for each loan of the offer.
 *
 * Nothing here can cost a byte of the model: decoding needs only the step and the same contexts.
 */
#ifndef WEIGHTMILL_RELATION_H
#define WEIGHTMILL_RELATION_H

#include <weightmill/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WM_RELATION "relation/1"

/* The tensors of an input and of its base. Each is row-major and has one part. */
typedef struct wm_tensors {
  uint32_t struct_size;
  wm_status (*tensor)(wm_call* call, uint64_t index, wm_tensor* tensor); /* as in wm_catalog */
  /* Finds a name in the file of `tensor`, or else in that file's folder, as among shards.
   * WM_DECLINED if there is none. */
  wm_status (*sibling)(wm_call* call, uint64_t tensor, wm_text name, uint64_t* index);
  /* Reads from an offset within the tensor. In an archive that decodes a chunk, so read little. */
  wm_status (*read)(wm_call* call, uint64_t tensor, uint64_t offset, wm_buffer into);
} wm_tensors;

typedef struct wm_measure {
  uint32_t struct_size;
  /* How finely it keeps a value: about the significant bits of a typical one, times 16. Within an
   * archive, a tensor borrows only from one that is at least as fine. */
  uint32_t fineness;
  uint64_t values;     /* how many it stands for, however they are packed */
  uint64_t row_values; /* in one row; all of them if it has no rows */
} wm_measure;

/* Tensors are cut into units, such as rows, and a chunk that holds units a to b of its tensor
 * borrows units a to b of each loan, or as much of them as that tensor has, which may be none. */
typedef struct wm_loan {
  uint64_t tensor;
  uint64_t unit_bytes; /* 0: every chunk borrows all of it */
} wm_loan;

typedef struct wm_offer {
  uint32_t struct_size;
  uint32_t loan_count; /* from 1 to the step's max_contexts */
  uint64_t tensor;     /* the target, or a sibling such as its scales, which is offered first */
  uint64_t unit_bytes; /* whole blocks of that tensor; its last unit may be short */
  const wm_loan* loans;
  wm_bytes terms; /* private: encode gets them in wm_encoding */
} wm_offer;

typedef struct wm_relating {
  uint32_t struct_size;
  const wm_tensors* tensors;
  uint64_t target;
  uint64_t source;
  wm_status (*offer)(wm_call* call, const wm_offer* offer);
} wm_relating;

/* Calls may overlap. They get the step's values, and must answer alike on every machine. */
typedef struct wm_relation {
  uint32_t struct_size;
  /* WM_DECLINED for a tensor whose values it does not know. */
  wm_status (*measure)(wm_call* call, const wm_tensors* tensors, uint64_t tensor,
                       wm_measure* measure);
  /* Roughly the values from number `first` on, which lie in the first or the last row. */
  wm_status (*sample)(wm_call* call, const wm_tensors* tensors, uint64_t tensor, uint64_t first,
                      float* values, uint64_t count);
  /* Makes any number of offers. The two tensors may have been measured by another plugin. */
  wm_status (*relate)(wm_call* call, const wm_relating* relating);
} wm_relation;

#ifdef __cplusplus
}
#endif

#endif
