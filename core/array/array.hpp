#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/array/space.hpp>
#include <memory>
#include <optional>
#include <span>

namespace bifrost {

/// A strided window onto memory that something else owns. Strides count elements, so packed
/// types can be sliced and transposed like any other.
class ArrayView {
 public:
  ArrayView() = default;
  /// Contiguous, with the last axis fastest.
  ArrayView(void* data, DType dtype, const Shape& shape, Space space = Space::system);
  ArrayView(void* data, DType dtype, const Shape& shape, const Shape& strides,
            Space space = Space::system)
      : data_(static_cast<std::byte*>(data)),
        shape_(shape),
        strides_(strides),
        dtype_(dtype),
        space_(space) {}
  /// Contiguous and read-only.
  ArrayView(const void* data, DType dtype, const Shape& shape, Space space = Space::system);

  DType dtype() const { return dtype_; }
  Space space() const { return space_; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  int rank() const { return shape_.rank(); }
  Index size() const { return shape_.product(); }
  Index nbyte() const { return (size() * dtype_.element_nbit() + 7) / 8; }
  bool is_writable() const { return writable_; }
  bool is_contiguous() const;
  /// The same with the first axis fastest.
  bool is_fortran_contiguous() const;

  /// The byte that holds the first element. Write through it only if `is_writable`.
  std::byte* data() const { return data_; }
  /// Where in that byte a packed element starts, counted from the highest bit.
  int bit_offset() const { return bit_offset_; }

  /// All elements of a contiguous array. `T` is the element type or, for complex data, the
  /// component type; it must be const if the array is read-only. The space must not be `cuda`,
  /// even on a host with no GPU.
  template <class T>
  std::span<T> values() const {
    check_access(DType::of<std::remove_const_t<T>>(), !std::is_const_v<T>, nullptr);
    return {reinterpret_cast<T*>(data_), static_cast<std::size_t>(nbyte()) / sizeof(T)};
  }

  /// One element, with its type and position checked.
  template <class T>
  T& at(const Shape& position) const {
    return *reinterpret_cast<T*>(
        check_access(DType::of<std::remove_const_t<T>>(), !std::is_const_v<T>, &position));
  }

  ArrayView read_only() const {
    ArrayView result = *this;
    result.writable_ = false;
    return result;
  }
  /// The same memory, said to be in another space. Nothing is moved or checked.
  ArrayView relabelled(Space space) const {
    ArrayView result = *this;
    result.space_ = space;
    return result;
  }

  ArrayView window(const Box& box) const;
  ArrayView slice(int axis, Index begin, Index end, Index step = 1) const;
  ArrayView reversed(int axis) const;
  /// Axis `i` of the result is axis `order[i]` of this.
  ArrayView transposed(const Shape& order) const;
  /// Repeats it to that shape as NumPy does, and so is read-only. Throws if it cannot be.
  ArrayView broadcast(const Shape& shape) const;
  /// Splits `axis` in two, of which the second has length `inner`.
  ArrayView split(int axis, Index inner) const;
  /// Joins `axis` and the next, if their strides allow it.
  std::optional<ArrayView> merged(int axis) const;
  /// The same bytes of a contiguous array, seen with another type and shape.
  ArrayView reinterpreted(DType dtype, const Shape& shape) const;
  /// The same first element with other lengths and strides. Nothing is checked.
  ArrayView restrided(const Shape& shape, const Shape& strides, Index offset = 0) const;

 private:
  std::byte* check_access(DType type, bool write, const Shape* position) const;
  void check_axis(int axis) const;

  std::byte* data_ = nullptr;
  Shape shape_;
  Shape strides_;
  DType dtype_;
  Space space_ = Space::system;
  std::uint8_t bit_offset_ = 0;
  bool writable_ = true;
};

/// An array that owns its memory. Copies of it share that memory.
class Array : public ArrayView {
 public:
  Array() = default;
  /// Contiguous, and filled with zeros.
  Array(DType dtype, const Shape& shape, Space space = Space::system);
  /// A contiguous copy of what `source` shows: the way to keep a gulp.
  explicit Array(const ArrayView& source);
  /// Memory from elsewhere, which `owner` keeps.
  Array(const ArrayView& view, const std::shared_ptr<void>& owner)
      : ArrayView(view), memory_(owner, view.data()) {}

  /// A view of this, such as a slice, that keeps the memory too.
  Array showing(const ArrayView& view) const { return {view, memory_}; }

 private:
  std::shared_ptr<std::byte> memory_;
};

/// How many arrays' memory is allocated now, in all spaces. A plan or a block may hold some.
Index outstanding_allocations();

/// The size of a contiguous array. Throws if a length is negative or the size overflows.
Index nbyte_of(DType dtype, const Shape& shape);

}  // namespace bifrost
