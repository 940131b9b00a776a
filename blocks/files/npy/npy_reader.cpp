#include <bifrost/blocks/files/io/dense_recording.hpp>
#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/blocks/files/npy/npy_writer.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace npy {
namespace {

// The file has no labels. These are the ones that `convert` had when it wrote such a shape.
std::vector<std::string> labels_for(DType dtype, const Shape& shape) {
  if (shape.rank() == 2) return {"time", shape[1] <= 2 ? "pol" : "freq"};
  if (shape.rank() == 3) {
    return dtype.is_complex() ? std::vector<std::string>{"time", "freq", "pol"}
                              : std::vector<std::string>{"time", "pol", "freq"};
  }
  std::vector<std::string> labels{"time"};
  for (int axis = 1; axis < shape.rank(); ++axis) labels.push_back(fmt::format("axis{}", axis));
  return labels;
}

class NpyRecording final : public DenseRecording {
 public:
  NpyRecording(InputFile file, const ReadOptions& options)
      : DenseRecording("npy", std::move(file)) {
    const ArrayHeader array = parse_header(file_);
    if (array.shape.rank() == 0) fail("it holds a single number, and has no time axis");
    header_.dtype = array.dtype;
    stored_nbit_ = array.dtype.component_nbit();
    const std::vector<std::string> labels = labels_for(array.dtype, array.shape);
    for (int axis = 0; axis < array.shape.rank(); ++axis) {
      header_.axes.push_back({labels[axis], axis == 0 ? streamed : array.shape[axis]});
    }
    header_.validate();
    if (options.sample_rate) set_times(std::nullopt, 1 / Rational(*options.sample_rate));

    const Index nbyte = file_.size() - array.nbyte;
    const bool whole = nbyte >= nbyte_of(array.dtype, array.shape);
    order_ = natural_order(array.shape.rank());
    if (array.fortran_order) {
      if (!whole) fail("the file is cut short, and in Fortran order none of its frames is whole");
      std::ranges::reverse(order_);
    }
    stored_ = {array.dtype, array.nbyte, dense_strides(array.shape, order_), false,
               array.big_endian};
    count_frames(nbyte, header_.frame_nbit(), array.shape[0]);
  }

  Shape storage_order() const override { return order_; }

 private:
  void on_new_axis() override {
    DenseRecording::on_new_axis();
    order_.push_back(order_.rank());
  }

  Shape order_;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<NpyRecording>(std::move(file), options);
}

}  // namespace
}  // namespace npy

const FileFormat& npy_format() {
  static const FileFormat format{"npy",     "NumPy .npy",  {".npy"}, by_first_bytes<npy::matches>,
                                 npy::open, npy::make_sink};
  return format;
}

}  // namespace bifrost::detail
