#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>
#include <bifrost/core/ops/visibilities/layouts.cuh>
#include <bifrost/core/ops/visibilities/matrix_header.hpp>
#include <bifrost/core/ops/visibilities/visibilities.hpp>

namespace bifrost {
namespace detail {
namespace {

template <class T, gpu::Offset how>
void relayout_on_cpu(const gpu::RelayoutArguments& job) {
  // Squares of stations, so that mirrored entries and neighbouring channels share cache lines.
  constexpr Index side = 16;
  const Index n = job.nstation;
  for (Index frame = 0; frame < job.nframe; ++frame) {
    for (Index top = 0; top < n; top += side) {
      for (Index left = 0; left < (how == gpu::to_storage ? top + 1 : n); left += side) {
        for (Index channel = 0; channel < job.nchan; ++channel) {
          for (Index i = top; i < std::min(top + side, n); ++i) {
            for (Index j = left; j < std::min(left + side, n); ++j)
              gpu::relayout_stations<T, how>(job, frame, channel, i, j);
          }
        }
      }
    }
  }
}

template <gpu::Offset how>
void relayout(const gpu::RelayoutArguments& job, const ArrayView& out) {
  const int nbit = out.dtype().component_nbit();
  if (!on_gpu(out.space()))
    return nbit == 64 ? relayout_on_cpu<double, how>(job) : relayout_on_cpu<float, how>(job);
  cuda::Program("core/ops/visibilities/layouts.cu", {{"HOW", how}, {"NBIT", nbit}})
      .launch("relayout", grid_for(job.nframe * job.nchan * job.nstation * job.nstation), &job);
}

/// Frames and channels pass one by one. It makes all else of them at once.
class RelayoutStage final : public Stage {
 public:
  RelayoutStage(gpu::Relayout how, const Header& output, Index nstation, Index npol)
      : how_(how), shape_(output.shape()), nstation_(nstation), npol_(npol) {}

  void produce(const Box& box, const ArrayView& out) const override {
    const auto covering = [&](const Shape& shape, int channel_axis) {
      return Box::whole(shape)
          .with(0, box.begin[0], box.extent[0])
          .with(channel_axis, box.begin[out_channels()], box.extent[out_channels()]);
    };
    const Box all = covering(shape_, out_channels());
    Scratch scratch(form().space);
    const ArrayView fetched =
        upstream().fetch(covering(upstream().form().shape, in_channels()), scratch);
    on_own_account([&] {
      const ArrayView in = densified(fetched, natural_order(fetched.rank()), scratch);
      const bool is_direct = all == box && out.is_contiguous();
      const ArrayView made = is_direct ? out : scratch.array(out.dtype(), all.extent);
      const gpu::RelayoutArguments job{
          in.data(), made.data(), box.extent[0], box.extent[out_channels()], nstation_, npol_};
      (how_ == gpu::to_storage     ? relayout<gpu::to_storage>
       : how_ == gpu::from_storage ? relayout<gpu::from_storage>
                                   : relayout<gpu::fill_matrix>)(job, made);
      if (!is_direct) strided_copy(part_of(made, all, box), out);
    });
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    if (how_ == gpu::fill_matrix) return gaps.push_back(gap);
    const Box frames =
        Box::whole(shape_)
            .with(0, gap.box.begin[0], gap.box.extent[0])
            .with(out_channels(), gap.box.begin[in_channels()], gap.box.extent[in_channels()]);
    how_ == gpu::to_storage ? gaps_to_storage(gap, frames, gaps)
                            : gaps_from_storage(gap, frames, gaps);
  }

 private:
  int in_channels() const { return how_ == gpu::from_storage ? 2 : 1; }
  int out_channels() const { return how_ == gpu::to_storage ? 2 : 1; }

  Form configure(const Form& input) override {
    Form form = Form::of_memory(input.dtype, shape_, input.space);
    form.grain = shape_;
    form.grain[0] = input.grain[0];
    form.grain[out_channels()] = input.grain[in_channels()];
    form.footprint += input.footprint;
    form.work += input.work;
    form.batch = input.batch;
    form.seekable = input.seekable;
    return form;
  }

  // A product of two polarisations is half of each of two Stokes parameters.
  void gaps_to_storage(const Gap& gap, const Box& frames, std::vector<Gap>& gaps) const {
    const Box& lost = gap.box;
    std::array<double, 2> shares{};
    for (Index p = lost.begin[3]; p < lost.end(3); ++p) {
      for (Index q = lost.begin[5]; q < lost.end(5); ++q)
        shares[p == q ? 0 : 1] += gap.missing / static_cast<double>(npol_);
    }
    for (Index i = std::max(lost.begin[2], lost.begin[4]); i < lost.end(2); ++i) {
      const Box row = frames.with(1, i * (i + 1) / 2 + lost.begin[4],
                                  std::min(i + 1, lost.end(4)) - lost.begin[4]);
      for (Index half = 0; half < npol_; ++half) {
        if (shares[half] > 0) gaps.push_back({row.with(3, 2 * half, npol_), shares[half]});
      }
    }
  }

  void gaps_from_storage(const Gap& gap, const Box& frames, std::vector<Gap>& gaps) const {
    const Box& lost = gap.box;
    for (Index i = station_of(lost.begin[1]); i * (i + 1) / 2 < lost.end(1); ++i) {
      const Index first = std::max<Index>(0, lost.begin[1] - i * (i + 1) / 2);
      const Index end = std::min(i + 1, lost.end(1) - i * (i + 1) / 2);
      for (Index product = 0; product < npol_ * npol_; ++product) {
        const Index p = product / npol_;
        const Index q = product % npol_;
        const Index stokes = p == q ? 0 : 2;
        const Index nlost = std::min(stokes + 2, lost.end(3)) - std::max(stokes, lost.begin[3]);
        if (nlost <= 0) continue;
        const double missing =
            gap.missing * static_cast<double>(nlost) / static_cast<double>(npol_);
        gaps.push_back(
            {frames.with(2, i, 1).with(3, p, 1).with(4, first, end - first).with(5, q, 1),
             missing});
        if (std::min(end, i) > first)
          gaps.push_back({frames.with(4, i, 1)
                              .with(5, p, 1)
                              .with(2, first, std::min(end, i) - first)
                              .with(3, q, 1),
                          missing});
      }
    }
  }

  gpu::Relayout how_;
  Shape shape_;
  Index nstation_;
  Index npol_;
};

}  // namespace
}  // namespace detail

void extend(Plan& plan, const ConvertVisibilitiesOptions& options) {
  namespace gpu = detail::gpu;
  Header& header = plan.header();
  if (options.fmt != "matrix" && options.fmt != "storage")
    detail::fail("there is no fmt '{}'{}", options.fmt,
                 detail::suggestion(options.fmt, {"matrix", "storage"}));
  const bool is_stored = detail::holds_storage(header);
  const Header matrix = is_stored ? detail::unstored(header) : header;
  const auto [nstation, npol] = detail::matrix_size(matrix);
  if (is_stored && options.fmt == "storage") return;
  if (options.fmt == "storage") {
    header = detail::stored(header);
  } else {
    header = matrix;
    header.keys["matrix_fill_mode"] = "hermitian";
  }
  const gpu::Relayout how = is_stored                  ? gpu::from_storage
                            : options.fmt == "storage" ? gpu::to_storage
                                                       : gpu::fill_matrix;
  plan.add_stage(std::make_unique<detail::RelayoutStage>(how, header, nstation, npol));
}

}  // namespace bifrost
