#include <atomic>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost {

using detail::fail;

namespace {

std::atomic<Index> nallocation = 0;

class CountedMemory {
 public:
  explicit CountedMemory(std::shared_ptr<std::byte> memory) : memory_(std::move(memory)) {
    ++nallocation;
  }
  ~CountedMemory() { --nallocation; }
  CountedMemory(const CountedMemory&) = delete;
  CountedMemory& operator=(const CountedMemory&) = delete;

  std::byte* data() const { return memory_.get(); }

 private:
  std::shared_ptr<std::byte> memory_;
};

}  // namespace

Index outstanding_allocations() { return nallocation; }

std::shared_ptr<std::byte> detail::allocate_counted(Index nbyte, Space space) {
  const auto counted = std::make_shared<CountedMemory>(allocate(nbyte, space));
  return {counted, counted->data()};
}

ArrayView::ArrayView(void* data, DType dtype, const Shape& shape, Space space)
    : ArrayView(data, dtype, shape, detail::dense_strides(shape), space) {}

ArrayView::ArrayView(const void* data, DType dtype, const Shape& shape, Space space)
    : ArrayView(const_cast<void*>(data), dtype, shape, space) {
  writable_ = false;
}

bool ArrayView::is_contiguous() const {
  Index expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return bit_offset_ == 0;
}

bool ArrayView::is_fortran_contiguous() const {
  ArrayView mirrored = *this;
  std::ranges::reverse(mirrored.shape_);
  std::ranges::reverse(mirrored.strides_);
  return mirrored.is_contiguous();
}

std::byte* ArrayView::check_access(DType type, bool write, const Shape* position) const {
  if (type != dtype_ && type != dtype_.as_real()) {
    fail("the array holds {}, but was accessed as {}", dtype_.name(), type.name());
  }
  if (space_ == Space::cuda) {
    fail("the array is in cuda memory, which the host cannot read: copy it to system first");
  }
  if (write && !writable_) fail("the array is read-only: access it with a const type");
  if (position == nullptr) {
    if (!is_contiguous()) fail("the array is strided: copy it into an Array first, or use at()");
    return data_;
  }
  return window({*position, Shape::filled(position->rank(), 1)}).data_;
}

void ArrayView::check_axis(int axis) const {
  if (axis < 0 || axis >= rank()) fail("there is no axis {} in shape {}", axis, shape_.to_string());
}

ArrayView ArrayView::restrided(const Shape& shape, const Shape& strides, Index offset) const {
  ArrayView result = *this;
  const Index bit = bit_offset_ + offset * dtype_.element_nbit();
  result.data_ += bit >> 3;
  result.bit_offset_ = static_cast<std::uint8_t>(bit & 7);
  result.shape_ = shape;
  result.strides_ = strides;
  return result;
}

ArrayView ArrayView::window(const Box& box) const {
  bool inside = box.begin.rank() == rank() && box.extent.rank() == rank();
  Index offset = 0;
  for (int axis = 0; inside && axis < rank(); ++axis) {
    inside = box.begin[axis] >= 0 && box.extent[axis] >= 0 &&
             box.begin[axis] <= shape_[axis] - box.extent[axis];
    if (inside) offset += box.begin[axis] * strides_[axis];
  }
  if (!inside) {
    fail("{} elements from {} lie outside shape {}", box.extent.to_string(), box.begin.to_string(),
         shape_.to_string());
  }
  return restrided(box.extent, strides_, offset);
}

ArrayView ArrayView::slice(int axis, Index begin, Index end, Index step) const {
  check_axis(axis);
  if (step < 1) fail("a slice's step is {}, but must be positive", step);
  ArrayView result = window(Box::whole(shape_).with(axis, begin, end - begin));
  result.shape_[axis] = detail::divide_up(end - begin, step);
  if (result.shape_[axis] > 1) result.strides_[axis] *= step;
  return result;
}

ArrayView ArrayView::reversed(int axis) const {
  check_axis(axis);
  Shape strides = strides_;
  strides[axis] = -strides[axis];
  return restrided(shape_, strides, std::max<Index>(0, shape_[axis] - 1) * strides_[axis]);
}

ArrayView ArrayView::transposed(const Shape& order) const {
  detail::check_permutation(order, rank());
  return restrided(shape_.permuted(order), strides_.permuted(order));
}

ArrayView ArrayView::broadcast(const Shape& shape) const {
  Shape strides = Shape::filled(shape.rank(), 0);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] == 1) continue;
    const int place = axis + shape.rank() - rank();
    if (place < 0 || shape[place] != shape_[axis])
      fail("shape {} cannot be broadcast to {}", shape_.to_string(), shape.to_string());
    strides[place] = strides_[axis];
  }
  return restrided(shape, strides).read_only();
}

ArrayView ArrayView::split(int axis, Index inner) const {
  check_axis(axis);
  if (inner < 1 || shape_[axis] % inner != 0) {
    fail("{} does not divide the length {} of axis {}", inner, shape_[axis], axis);
  }
  ArrayView result = *this;
  result.shape_[axis] /= inner;
  result.shape_.insert(axis + 1, inner);
  result.strides_.insert(axis, strides_[axis] * inner);
  return result;
}

std::optional<ArrayView> ArrayView::merged(int axis) const {
  check_axis(axis);
  check_axis(axis + 1);
  const Index outer = shape_[axis];
  const Index inner = shape_[axis + 1];
  if (outer > 1 && inner > 1 && strides_[axis] != inner * strides_[axis + 1]) return std::nullopt;
  ArrayView result = *this;
  result.shape_[axis] = outer * inner;
  result.shape_.erase(axis + 1);
  result.strides_.erase(inner == 1 && outer != 1 ? axis + 1 : axis);
  return result;
}

ArrayView ArrayView::reinterpreted(DType dtype, const Shape& shape) const {
  if (!is_contiguous()) fail("a strided array cannot be reinterpreted: copy it first");
  if (nbyte_of(dtype, shape) != nbyte()) {
    fail("{} {} and {} {} differ in size", dtype_.name(), shape_.to_string(), dtype.name(),
         shape.to_string());
  }
  ArrayView result = restrided(shape, detail::dense_strides(shape));
  result.dtype_ = dtype;
  return result;
}

Array::Array(DType dtype, const Shape& shape, Space space)
    : memory_(detail::allocate_counted(nbyte_of(dtype, shape), space)) {
  ArrayView::operator=(ArrayView(memory_.get(), dtype, shape, space));
}

Array::Array(const ArrayView& source) {
  const detail::cuda::OnGpu owner(detail::gpu_for(source));
  *this = Array(source.dtype(), source.shape(), source.space());
  detail::strided_copy(source, *this);
}

Index nbyte_of(DType dtype, const Shape& shape) {
  Index nbit = dtype.element_nbit();
  for (const Index length : shape) {
    if (length < 0) fail("shape {} has a negative length", shape.to_string());
    nbit = detail::checked_product(nbit, length);
  }
  return (nbit + 7) / 8;
}

}  // namespace bifrost
