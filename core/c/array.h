/* Bifrost's array, for C99 and any language that can call C. docs/operations.md has the rules. */
#ifndef BIFROST_ARRAY_H
#define BIFROST_ARRAY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct bf_array;
struct DLManagedTensor;

/* A call that fails returns NULL or -1, and leaves its message here for this thread. */
const char* bf_last_error(void);

/* Each array that a call returns must be freed. Its memory goes with the last that shows it. */
void bf_array_free(struct bf_array* array);
int64_t bf_outstanding_allocations(void);

/* A type is a name such as "f32" or "ci8". A space is "system", "cuda", "cuda_host" or
 * "cuda_managed". */
struct bf_array* bf_array_empty(const char* dtype, int rank, const int64_t* shape,
                                const char* space);
struct bf_array* bf_array_zeros(const char* dtype, int rank, const int64_t* shape,
                                const char* space);
struct bf_array* bf_array_ones(const char* dtype, int rank, const int64_t* shape,
                               const char* space);

/* What these point to lasts as long as the array. Strides count elements. */
int bf_array_rank(const struct bf_array* array);
const int64_t* bf_array_shape(const struct bf_array* array);
const int64_t* bf_array_strides(const struct bf_array* array);
const char* bf_array_dtype(const struct bf_array* array);
const char* bf_array_space(const struct bf_array* array);
void* bf_array_data(const struct bf_array* array);
int bf_array_is_c_contiguous(const struct bf_array* array);
int bf_array_is_f_contiguous(const struct bf_array* array);

/* Views. A slice has `count` entries, from `first` on, `step` apart; that may be negative. */
struct bf_array* bf_array_slice(const struct bf_array* array, int axis, int64_t first,
                                int64_t count, int64_t step);
/* Axis i of the result is axis order[i]. NULL reverses them. */
struct bf_array* bf_array_transpose(const struct bf_array* array, const int64_t* order);
/* One length may be -1. It is a copy unless the array is C-contiguous. */
struct bf_array* bf_array_reshape(const struct bf_array* array, int rank, const int64_t* shape);

struct bf_array* bf_array_copy(const struct bf_array* array, const char* space);
struct bf_array* bf_array_astype(const struct bf_array* array, const char* dtype);
/* Broadcasts and converts, between any spaces. */
int bf_array_assign(struct bf_array* to, const struct bf_array* from);
/* c = a b, over the last two axes. */
int bf_array_matmul(const struct bf_array* a, const struct bf_array* b, struct bf_array* c);

/* All the elements in C order, from and to the host's memory. The size must be theirs. */
int bf_array_write(struct bf_array* array, const void* bytes, int64_t nbyte);
int bf_array_read(const struct bf_array* array, void* bytes, int64_t nbyte);
/* Waits for the work that this thread has queued on a GPU. */
int bf_synchronize(void);

/* With no copy. It waits for this thread's GPU work. The tensor's deleter must be called. */
struct DLManagedTensor* bf_array_to_dlpack(const struct bf_array* array);
/* With no copy. The tensor's work must be done. Unless this fails, it calls the deleter in time. */
struct bf_array* bf_array_from_dlpack(struct DLManagedTensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
