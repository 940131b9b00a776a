#include <bifrost/blocks/pipeline/gulp.hpp>
#include <bifrost/blocks/pipeline/run/ports.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {

std::shared_ptr<void> ReadGulp::memory() const {
  return port_ == nullptr ? nullptr : port_->memory();
}
std::shared_ptr<void> WriteGulp::memory() const {
  return port_ == nullptr ? nullptr : port_->memory();
}

void WriteGulp::commit(Index nframe) {
  if (nframe < 0 || nframe > nframe_) {
    detail::fail("cannot commit {} frames of a gulp of {}", nframe, nframe_);
  }
  ncommit_ = nframe;
}

void WriteGulp::flag(const Gap& gap) {
  const Box all = box();
  bool inside = gap.box.begin.rank() == data_.rank() && gap.box.extent.rank() == data_.rank();
  for (int axis = 0; inside && axis < data_.rank(); ++axis) {
    inside = gap.box.begin[axis] >= all.begin[axis] && gap.box.extent[axis] >= 0 &&
             gap.box.end(axis) <= all.end(axis);
  }
  if (!inside) {
    detail::fail("a gap of {} from {} lies outside the gulp, which has {} from {}",
                 gap.box.extent.to_string(), gap.box.begin.to_string(), all.extent.to_string(),
                 all.begin.to_string());
  }
  if (!(gap.missing > 0 && gap.missing <= 1)) {
    detail::fail("a gap's missing share is {}, but must be above 0 and at most 1", gap.missing);
  }
  gaps_.push_back(gap);
  if (gap.missing == 1) to_zero_.push_back(gap.box);
}

}  // namespace bifrost
