#include <bifrost/core/c/array.h>

#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/c/dlpack.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/copy/assign.hpp>
#include <bifrost/core/ops/copy/copy.hpp>
#include <bifrost/core/ops/matmul/matmul.hpp>

struct bf_array {
  bifrost::Array array;
  std::string dtype = array.dtype().name();
  std::string space = std::string(to_string(array.space()));
};

namespace {

namespace bf = bifrost;
using bf::detail::fail;

thread_local std::string last_error;

template <class Result, class Action>
Result guarded(Result failure, const Action& action) noexcept {
  try {
    return action();
  } catch (const std::exception& error) {
    last_error = error.what();
    return failure;
  }
}

template <class Make>
bf_array* made(const Make& make) noexcept {
  return guarded<bf_array*>(nullptr, [&] { return new bf_array{make()}; });
}

template <class Action>
int done(const Action& action) noexcept {
  return guarded(-1, [&] { return action(), 0; });
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) fail("{} is NULL", what);
  return pointer;
}

const bf::Array& held(const bf_array* array) { return given(array, "the array")->array; }
bf::DType type_named(const char* name) { return given(name, "the type"); }
bf::Space space_named(const char* name) { return bf::parse_space(given(name, "the space")); }

bf::Shape shape_from(int rank, const int64_t* lengths) {
  if (rank < 0 || rank > bf::max_rank)
    fail("the rank is {}, but must be from 0 to {}", rank, bf::max_rank);
  bf::Shape shape = bf::Shape::filled(rank, 0);
  if (rank > 0) std::copy_n(given(lengths, "the shape"), rank, shape.begin());
  return shape;
}

bool is_part_of(int64_t length, int64_t first, int64_t count, int64_t step) {
  if (step == 0 || count <= 0) return step != 0 && count == 0;
  if (first < 0 || first >= length) return false;
  return count - 1 <= (step > 0 ? length - 1 - first : -first) / step;
}

bf::ArrayView on_host(const bf::Array& like, const void* bytes, int64_t nbyte) {
  if (nbyte != like.nbyte()) fail("the array has {} bytes, not {}", like.nbyte(), nbyte);
  return {const_cast<void*>(nbyte == 0 ? bytes : given(bytes, "the buffer")), like.dtype(),
          like.shape()};
}

}  // namespace

const char* bf_last_error() { return last_error.c_str(); }
void bf_array_free(bf_array* array) { delete array; }
int64_t bf_outstanding_allocations() { return bf::outstanding_allocations(); }

bf_array* bf_array_empty(const char* dtype, int rank, const int64_t* shape, const char* space) {
  return bf_array_zeros(dtype, rank, shape, space);
}

bf_array* bf_array_zeros(const char* dtype, int rank, const int64_t* shape, const char* space) {
  return made(
      [&] { return bf::Array(type_named(dtype), shape_from(rank, shape), space_named(space)); });
}

bf_array* bf_array_ones(const char* dtype, int rank, const int64_t* shape, const char* space) {
  return made(
      [&] { return bf::ones(type_named(dtype), shape_from(rank, shape), space_named(space)); });
}

int bf_array_rank(const bf_array* array) {
  return guarded(-1, [&] { return held(array).rank(); });
}

const int64_t* bf_array_shape(const bf_array* array) {
  return guarded<const int64_t*>(nullptr, [&] { return held(array).shape().begin(); });
}

const int64_t* bf_array_strides(const bf_array* array) {
  return guarded<const int64_t*>(nullptr, [&] { return held(array).strides().begin(); });
}

const char* bf_array_dtype(const bf_array* array) {
  return guarded<const char*>(nullptr, [&] { return given(array, "the array")->dtype.c_str(); });
}

const char* bf_array_space(const bf_array* array) {
  return guarded<const char*>(nullptr, [&] { return given(array, "the array")->space.c_str(); });
}

void* bf_array_data(const bf_array* array) {
  return guarded<void*>(nullptr, [&] {
    if (held(array).bit_offset() != 0) fail("the array starts within a byte: copy it first");
    return held(array).data();
  });
}

int bf_array_is_c_contiguous(const bf_array* array) {
  return guarded(-1, [&] { return static_cast<int>(held(array).is_contiguous()); });
}

int bf_array_is_f_contiguous(const bf_array* array) {
  return guarded(-1, [&] { return static_cast<int>(held(array).is_fortran_contiguous()); });
}

bf_array* bf_array_slice(const bf_array* array, int axis, int64_t first, int64_t count,
                         int64_t step) {
  return made([&] {
    const bf::Array& whole = held(array);
    if (axis < 0 || axis >= whole.rank())
      fail("there is no axis {} in shape {}", axis, whole.shape().to_string());
    if (!is_part_of(whole.shape()[axis], first, count, step))
      fail("{} entries from {}, {} apart, are no part of an axis of {}", count, first, step,
           whole.shape()[axis]);
    bf::Shape shape = whole.shape();
    bf::Shape strides = whole.strides();
    shape[axis] = count;
    if (count > 1) strides[axis] *= step;
    return whole.showing(
        whole.restrided(shape, strides, count > 0 ? first * whole.strides()[axis] : 0));
  });
}

bf_array* bf_array_transpose(const bf_array* array, const int64_t* order) {
  return made([&] {
    const bf::Array& whole = held(array);
    bf::Shape axes = bf::detail::natural_order(whole.rank());
    std::ranges::reverse(axes);
    return whole.showing(
        whole.transposed(order == nullptr ? axes : shape_from(whole.rank(), order)));
  });
}

bf_array* bf_array_reshape(const bf_array* array, int rank, const int64_t* shape) {
  return made([&] { return bf::reshape(held(array), shape_from(rank, shape)); });
}

bf_array* bf_array_copy(const bf_array* array, const char* space) {
  return made([&] {
    bf::Array result(held(array).dtype(), held(array).shape(), space_named(space));
    bf::assign(result, held(array));
    return result;
  });
}

bf_array* bf_array_astype(const bf_array* array, const char* dtype) {
  return made([&] { return bf::astype(held(array), type_named(dtype)); });
}

int bf_array_assign(bf_array* to, const bf_array* from) {
  return done([&] { bf::assign(held(to), held(from)); });
}

int bf_array_matmul(const bf_array* a, const bf_array* b, bf_array* c) {
  return done([&] { bf::matmul(held(a), held(b), held(c)); });
}

int bf_array_write(bf_array* array, const void* bytes, int64_t nbyte) {
  return done([&] {
    bf::assign(held(array), on_host(held(array), bytes, nbyte));
    bf::synchronize();
  });
}

int bf_array_read(const bf_array* array, void* bytes, int64_t nbyte) {
  return done([&] {
    bf::assign(on_host(held(array), bytes, nbyte), held(array));
    bf::synchronize();
  });
}

int bf_synchronize() { return done(bf::synchronize); }

DLManagedTensor* bf_array_to_dlpack(const bf_array* array) {
  return guarded<DLManagedTensor*>(nullptr, [&] { return bf::detail::to_dlpack(held(array)); });
}

bf_array* bf_array_from_dlpack(DLManagedTensor* tensor) {
  return made([&] { return bf::detail::from_dlpack(*given(tensor, "the tensor")); });
}
