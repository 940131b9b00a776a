#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/header/header.hpp>
#include <functional>
#include <memory>

namespace bifrost {

namespace detail {
class Stage;
class Chain;
}  // namespace detail

/// Computes one tile. Both arrays are contiguous and in host memory, and `where` is the place of
/// `out` in the whole result. Several threads call it at once, on tiles of any size and in any
/// order.
using Kernel = std::function<void(const ArrayView& in, const ArrayView& out, const Box& where)>;

/// A run of operations, with the header that results. Each built-in operation has an overload of
/// `extend` that checks it against the header and appends it.
class Plan {
 public:
  /// `space` is where the input lies, which decides whether the CPU or a GPU does the work.
  explicit Plan(Header input, Space space = Space::system);
  /// For an array, whose axes have no labels and none of which is streamed.
  explicit Plan(const ArrayView& like);
  Plan(Plan&& other) noexcept;
  Plan& operator=(Plan&& other) noexcept;
  ~Plan();

  const Header& input() const { return input_; }
  Space space() const { return space_; }
  /// What the operations so far give. Change its type or lengths only through the methods below.
  Header& header() { return header_; }
  const Header& header() const { return header_; }

  /// Appends a kernel. It sees all of each of `whole_axes`, and only those may change length;
  /// along any other axis each entry must depend only on the same entry of the input.
  void add_kernel(Header output, const std::vector<AxisRef>& whole_axes, Kernel kernel);

  /// Sees the same bytes through another header.
  void add_view(Header output);

  void add_stage(std::unique_ptr<detail::Stage> stage);

 private:
  friend class detail::Chain;
  Header input_;
  Header header_;
  Space space_;
  std::vector<std::unique_ptr<detail::Stage>> stages_;
};

/// A plan made ready for arrays of one type and shape: slow to make, cheap to call. It runs fused,
/// on the shared worker pool or on the GPU that holds its input. Call it from one thread at a time.
class Operation {
 public:
  explicit Operation(Plan plan);
  Operation(Operation&& other) noexcept;
  Operation& operator=(Operation&& other) noexcept;
  ~Operation();

  /// The arrays may be strided, may overlap, and may be in any spaces. If both are in `cuda` the
  /// work is queued; otherwise it is complete on return.
  void operator()(const ArrayView& in, const ArrayView& out) const;
  Array operator()(const ArrayView& in) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// One built-in operation, ready for arrays like `like`.
template <class Options>
Operation prepare(const ArrayView& like, const Options& options) {
  Plan plan(like);
  extend(plan, options);
  return Operation(std::move(plan));
}

}  // namespace bifrost
