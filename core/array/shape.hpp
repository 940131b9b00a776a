#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

namespace bifrost {

using Index = std::int64_t;

inline constexpr int max_rank = 8;

/// The length of the frame axis: the one along which a stream goes on.
inline constexpr Index streamed = -1;

/// One number per axis: lengths, strides, a position or an order of axes.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Index> values) {
    for (const Index value : values) push_back(value);
  }
  static Shape filled(int rank, Index value) {
    Shape result;
    result.values_.fill(value);
    result.rank_ = rank;
    return result;
  }

  int rank() const { return rank_; }
  Index& operator[](int axis) { return values_[axis]; }
  Index operator[](int axis) const { return values_[axis]; }
  Index* begin() { return values_.data(); }
  Index* end() { return begin() + rank_; }
  const Index* begin() const { return values_.data(); }
  const Index* end() const { return begin() + rank_; }

  void push_back(Index value) { insert(rank_, value); }
  void insert(int axis, Index value);
  void erase(int axis);

  /// Entry `i` of the result is entry `order[i]` of this.
  Shape permuted(const Shape& order) const;

  Index product() const {
    Index result = 1;
    for (const Index value : *this) result *= value;
    return result;
  }

  std::string to_string() const;
  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<Index, max_rank> values_{};
  int rank_ = 0;
};

/// A rectangular part of an array or a stream. On the frame axis it counts from the start of the
/// sequence.
struct Box {
  Shape begin{};
  Shape extent{};

  static Box whole(const Shape& shape) { return {Shape::filled(shape.rank(), 0), shape}; }
  Index end(int axis) const { return begin[axis] + extent[axis]; }
  Box with(int axis, Index first, Index count) const {
    Box result = *this;
    result.begin[axis] = first;
    result.extent[axis] = count;
    return result;
  }
  bool operator==(const Box&) const = default;
};

/// From `begin` up to, but not including, `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

}  // namespace bifrost
