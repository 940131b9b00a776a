/* The C header, from C. Its arguments are the spaces to try. */
#include <bifrost/array.h>
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, __LINE__)
#define REFUSED(has_failed, message) \
  check((has_failed) && strstr(bf_last_error(), message), __LINE__)
#define HOLDS(array, type, ...)                                                                \
  do {                                                                                         \
    const type expected[] = {__VA_ARGS__};                                                     \
    type actual[sizeof expected / sizeof(type)];                                               \
    CHECK(bf_array_read(array, actual, sizeof actual) == 0);                                   \
    for (size_t i = 0; i < sizeof actual / sizeof(type); ++i) CHECK(actual[i] == expected[i]); \
  } while (0)

static void check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d fails; the last error is: %s\n", line, bf_last_error());
  exit(1);
}

static struct bf_array* kept[64];
static int nkept;

/* Until `free_all`. */
static struct bf_array* keep(struct bf_array* array) {
  CHECK(array != NULL);
  return kept[nkept++] = array;
}

static void free_all(void) {
  while (nkept > 0) bf_array_free(kept[--nkept]);
}

static struct bf_array* two_by_three(const char* space) {
  const float values[] = {0.5F, 1.5F, 2.5F, -3.5F, -4.5F, -5.5F};
  struct bf_array* array = bf_array_empty("f32", 2, (int64_t[]){2, 3}, space);
  CHECK(bf_array_write(array, values, sizeof values) == 0);
  return array;
}

static void test_views(const char* space) {
  struct bf_array* whole = two_by_three(space);
  struct bf_array* turned = keep(bf_array_transpose(whole, NULL));
  struct bf_array* ends = keep(bf_array_slice(whole, 1, 2, 2, -2));
  struct bf_array* flat = keep(bf_array_reshape(whole, 1, (int64_t[]){-1}));
  CHECK(bf_array_is_c_contiguous(whole) == 1 && bf_array_is_f_contiguous(whole) == 0);
  CHECK(bf_array_is_c_contiguous(turned) == 0 && bf_array_is_f_contiguous(turned) == 1);
  CHECK(bf_array_rank(ends) == 2 && bf_array_shape(ends)[1] == 2 &&
        bf_array_strides(ends)[1] == -2);
  CHECK(strcmp(bf_array_dtype(ends), "f32") == 0 && strcmp(bf_array_space(ends), space) == 0);
  CHECK(bf_array_data(flat) == bf_array_data(whole));
  bf_array_free(whole);
  HOLDS(ends, float, 2.5F, 0.5F, -5.5F, -3.5F);
  HOLDS(keep(bf_array_reshape(turned, 2, (int64_t[]){-1, 3})), float, 0.5F, -3.5F, 1.5F, -4.5F,
        2.5F, -5.5F);

  CHECK(bf_array_assign(ends, keep(bf_array_ones("i16", 0, NULL, "system"))) == 0);
  HOLDS(flat, float, 1, 1.5F, 1, 1, -4.5F, 1);
  CHECK(bf_array_assign(keep(bf_array_slice(flat, 0, 1, 5, 1)),
                        keep(bf_array_slice(flat, 0, 0, 5, 1))) == 0);
  HOLDS(flat, float, 1, 1, 1.5F, 1, 1, -4.5F);
  CHECK(bf_array_shape(keep(bf_array_slice(flat, 0, 6, 0, 1)))[0] == 0);
}

static void test_types_and_products(const char* space) {
  struct bf_array* values = keep(two_by_three(space));
  struct bf_array* whole = keep(bf_array_astype(values, "i8"));
  HOLDS(whole, int8_t, 0, 1, 2, -3, -4, -5);
  HOLDS(keep(bf_array_astype(keep(bf_array_slice(values, 1, 0, 1, 1)), "cf64")), double, 0.5, 0,
        -3.5, 0);
  HOLDS(keep(bf_array_ones("ci4", 1, (int64_t[]){2}, space)), uint8_t, 0x10, 0x10);
  HOLDS(keep(bf_array_copy(whole, "cuda_host")), int8_t, 0, 1, 2, -3, -4, -5);

  struct bf_array* integers = keep(bf_array_astype(whole, "f32"));
  struct bf_array* product = keep(bf_array_zeros("f32", 2, (int64_t[]){2, 2}, space));
  if (bf_array_matmul(values, keep(bf_array_transpose(integers, (int64_t[]){1, 0})), product) !=
      0) {
    REFUSED(1, "which the build left out");
    return;
  }
  HOLDS(product, float, 6.5F, -20, -15.5F, 56);
}

static int ndeleted;
static void count_deletion(DLManagedTensor* tensor) { ndeleted += tensor != NULL; }

static void test_exchange(const char* space) {
  struct bf_array* source = two_by_three(space);
  struct bf_array* turned = bf_array_transpose(source, NULL);
  DLManagedTensor* exported = bf_array_to_dlpack(turned);
  CHECK(exported != NULL && exported->dl_tensor.data == bf_array_data(source));
  bf_array_free(source);
  bf_array_free(turned);
  const DLTensor* seen = &exported->dl_tensor;
  CHECK(seen->dtype.code == kDLFloat && seen->dtype.bits == 32 && seen->ndim == 2);
  CHECK(seen->shape[0] == 3 && seen->strides[0] == 1 && seen->strides[1] == 3);
  if (seen->device.device_type != kDLCUDA) CHECK(((const float*)seen->data)[3] == -3.5F);
  HOLDS(keep(bf_array_from_dlpack(exported)), float, 0.5F, -3.5F, 1.5F, -4.5F, 2.5F, -5.5F);

  int32_t theirs[] = {9, 7, 8};
  DLManagedTensor tensor = {
      {theirs, {kDLCPU, 0}, 1, {kDLInt, 32, 2}, (int64_t[]){2}, NULL, 4}, NULL, count_deletion};
  ndeleted = 0;
  REFUSED(bf_array_from_dlpack(&tensor) == NULL, "with 2 x 32 bits");
  tensor.dl_tensor.dtype.lanes = 1;
  struct bf_array* borrowed = bf_array_from_dlpack(&tensor);
  struct bf_array* last = bf_array_slice(borrowed, 0, 1, 1, 1);
  bf_array_free(borrowed);
  CHECK(bf_array_assign(last, keep(bf_array_ones("f64", 0, NULL, space))) == 0);
  CHECK(theirs[0] == 9 && theirs[1] == 7 && theirs[2] == 1 && ndeleted == 0);
  bf_array_free(last);
  CHECK(ndeleted == 1);
}

static void test_refusals(const char* space) {
  struct bf_array* values = keep(two_by_three(space));
  struct bf_array* pairs = keep(bf_array_zeros("ci8", 1, (int64_t[]){2}, space));
  char byte = 0;
  REFUSED(bf_array_zeros("f33", 0, NULL, space) == NULL, "f33");
  REFUSED(bf_array_zeros("f32", 9, NULL, space) == NULL, "the rank is 9");
  REFUSED(bf_array_zeros("f32", 1, (int64_t[]){-2}, space) == NULL, "negative length");
  REFUSED(bf_array_ones("i1", 0, NULL, space) == NULL, "holds only signs");
  REFUSED(bf_array_copy(values, "gpu") == NULL, "no memory space 'gpu'");
  REFUSED(bf_array_rank(NULL) == -1, "the array is NULL");
  REFUSED(bf_array_slice(values, 1, 1, 2, 2) == NULL, "no part of an axis of 3");
  REFUSED(bf_array_slice(values, 1, 1, 2, INT64_MIN) == NULL, "no part of an axis of 3");
  REFUSED(bf_array_reshape(values, 2, (int64_t[]){4, -1}) == NULL, "cannot become");
  REFUSED(bf_array_assign(values, keep(bf_array_transpose(values, NULL))) == -1,
          "cannot be broadcast");
  REFUSED(bf_array_astype(pairs, "f32") == NULL, "no imaginary part");
  REFUSED(bf_array_read(values, &byte, 1) == -1, "has 24 bytes, not 1");
  REFUSED(bf_array_to_dlpack(pairs) == NULL, "DLPack has no type for ci8");
}

int main(int argc, char** argv) {
  void (*const tests[])(const char*) = {test_views, test_types_and_products, test_exchange,
                                        test_refusals};
  for (int i = 1; i < argc; ++i) {
    for (size_t k = 0; k < sizeof tests / sizeof *tests; ++k) {
      tests[k](argv[i]);
      CHECK(bf_outstanding_allocations() > 0);
      free_all();
      CHECK(bf_outstanding_allocations() == 0);
    }
  }
  return argc > 1 ? 0 : 1;
}
