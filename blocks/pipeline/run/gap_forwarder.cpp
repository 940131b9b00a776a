#include <bifrost/blocks/pipeline/run/gap_forwarder.hpp>

namespace bifrost::detail {
namespace {

// Output frame t is taken to depend on input frames t to t + overlap.
void forward_by_frame(const ReadGulp& in, Index overlap, const WriteGulp& out, Output& output) {
  const int in_axis = in.header().frame_axis();
  const int out_axis = out.header().frame_axis();
  const bool same_shape = in.header().shape() == out.header().shape();
  const Index shift = out.first_frame() - in.first_frame();
  for (const Gap& gap : in.gaps()) {
    const Index begin = gap.box.begin[in_axis];
    const Index count = gap.box.extent[in_axis];
    const double missing =
        same_shape ? gap.missing : missing_share({&gap, 1}, in.box().with(in_axis, begin, count));
    const Box box = same_shape ? gap.box : out.box();
    output.note_gap({box.with(out_axis, begin + shift - overlap, count + overlap), missing});
  }
}

}  // namespace

void GapForwarder::forward(std::span<const ReadGulp> inputs, Index overlap, const WriteGulp& gulp,
                           Output& output) {
  const auto nframe = static_cast<double>(inputs.front().nframe());
  if (gulp.inherits_gaps()) {
    for (const ReadGulp& in : inputs) {
      if (in.gaps().empty()) continue;
      if (frames_seen_ == 0 && gulp.ncommit() > 0 && gulp.ncommit() == in.nframe() - overlap) {
        forward_by_frame(in, overlap, gulp, output);
      } else {
        frames_missing_ += nframe * missing_share(in.gaps(), in.box());
      }
    }
  }
  frames_seen_ += nframe;
  if (gulp.ncommit() == 0) return;
  if (frames_missing_ > 0)
    output.note_gap({gulp.box(), std::min(1.0, frames_missing_ / frames_seen_)});
  frames_seen_ = frames_missing_ = 0;
}

}  // namespace bifrost::detail
