#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost {

namespace detail {
class Input;
class Output;
}  // namespace detail

/// The frames of one call. It cannot be copied, because they are recycled when the call returns:
/// `Array(gulp.data())` makes a copy to keep.
class Gulp {
 public:
  Gulp() = default;
  Gulp(const Gulp&) = delete;
  Gulp& operator=(const Gulp&) = delete;

  const Header& header() const { return *header_; }
  /// Contiguous, unless there are ringlets.
  const ArrayView& data() const { return data_; }
  /// From the start of the sequence.
  Index first_frame() const { return first_frame_; }
  Index nframe() const { return nframe_; }
  /// Where these frames lie in the sequence.
  Box box() const { return Box::whole(data_.shape()).with(frame_axis_, first_frame_, nframe_); }
  /// Empty if every sample is valid.
  std::span<const Gap> gaps() const { return gaps_; }
  /// The same as an array like `data`: the share of each element's samples that were valid.
  Array weights() const { return valid_shares(gaps_, box()); }

 protected:
  ~Gulp() = default;

 private:
  friend class detail::Input;
  friend class detail::Output;
  friend class WriteGulp;

  const Header* header_ = nullptr;
  int frame_axis_ = 0;
  ArrayView data_;
  Index first_frame_ = 0;
  Index nframe_ = 0;
  std::vector<Gap> gaps_;
};

class ReadGulp final : public Gulp {
 public:
  template <class T>
  std::span<const T> values() const {
    return data().values<const T>();
  }

  /// Keeps `data` from being freed, though not from being recycled.
  std::shared_ptr<void> memory() const;

 private:
  friend class detail::Input;
  const detail::Input* port_ = nullptr;
};

class WriteGulp final : public Gulp {
 public:
  template <class T>
  std::span<T> values() const {
    return data().values<T>();
  }

  /// Keeps `data` from being freed, though not from being recycled.
  std::shared_ptr<void> memory() const;

  /// Passes on only the first `nframe` frames. The next call gets the rest again, as they were
  /// left.
  void commit(Index nframe);
  Index ncommit() const { return ncommit_; }

  /// Records that samples were lost. Those that were lost entirely become zero.
  void flag(const Gap& gap);
  /// Flags whole frames, counted from the start of this gulp.
  void flag_frames(Index first, Index count) {
    flag({box().with(frame_axis_, first_frame_ + first, count)});
  }
  /// Stops the input's gaps from being passed on, for a block that flags its output itself.
  void ignore_input_gaps() { inherits_gaps_ = false; }
  bool inherits_gaps() const { return inherits_gaps_; }

 private:
  friend class detail::Output;
  const detail::Output* port_ = nullptr;
  Index ncommit_ = 0;
  bool inherits_gaps_ = true;
  std::vector<Box> to_zero_;
};

}  // namespace bifrost
