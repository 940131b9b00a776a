#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/hdf5/fbh5_writer.hpp>
#include <bifrost/blocks/files/hdf5/hdf5_library.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_fields.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail {
namespace hdf5 {
// A block of the user's own may come first.
bool has_signature(const InputFile& file) {
  for (Index place = 0; place < file.size(); place = std::max<Index>(512, 2 * place)) {
    if (file.read_text(place, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

namespace {

std::unique_ptr<Dataset> open_filterbank(const InputFile& input) {
  const std::unique_ptr<File> file = library().open(input.plain_name());
  if (!file->has("data"))
    fail("it is HDF5 with no dataset called data, but only FBH5 filterbanks and PRODML are read");
  std::unique_ptr<Dataset> data = file->dataset("data");
  if (data->shape.rank() != 3)
    fail("its data has {} axes, but FBH5 has time, feed and frequency", data->shape.rank());
  return data;
}

// Scripts write counts as floating-point numbers, and numbers as text.
Value::Map as_sigproc_fields(Value::Map attributes) {
  for (auto& [key, value] : attributes) {
    if (key == "source_name" || key == "rawdatafile") continue;
    if (const auto number = value.is_text() ? parse_number(value.as_text()) : std::nullopt)
      value = *number;
    const bool is_count =
        key.starts_with('n') || key.ends_with("_id") || key.ends_with("centric") || key == "ibeam";
    if (const auto whole =
            is_count && value.is_number() ? parse_integer(value.to_json()) : std::nullopt)
      value = *whole;
  }
  return attributes;
}

class Fbh5Recording final : public JoinableRecording {
 public:
  Fbh5Recording(InputFile file, const ReadOptions& options)
      : JoinableRecording("fbh5", file.path()),
        file_(std::move(file)),
        data_(open_filterbank(file_)),
        shape_(data_->shape),
        chunk_(data_->chunk) {
    const Value::Map attributes = as_sigproc_fields(data_->attributes);
    const sigproc::Fields fields(attributes);
    header_.dtype = data_->dtype;
    stored_nbit_ = header_.dtype.component_nbit();
    header_.axes = {{"time"}, {"pol", shape_[1]}, sigproc::frequency_axis(attributes, shape_[2])};
    header_.validate();
    if (const Index nchan = fields.count("nchans", shape_[2]); nchan != shape_[2])
      warn("{}: its nchans is {}, but it has {} channels, which are taken to start at fch1",
           header_.name, nchan, shape_[2]);
    header_.keys = sigproc::standard_keys(attributes);
    name_angle_units();
    const auto [start, step] = fields.times(options.sample_rate);
    set_times(start, step);
    count_frames(nbyte_of(header_.dtype, shape_), header_.frame_nbit(), std::nullopt);
    if (data_->offset) plain_ = {header_.dtype, *data_->offset, dense_strides(shape_)};
    if (plain_ && plain_->offset + nbyte_of(header_.dtype, shape_) > file_.size())
      fail("the file is cut short");
    if (chunk_.rank() > 0) check_chunks();
    // A writer makes room before it fills it.
    if (options.follow) nframe_ = std::max<Index>(0, count_frames_up_to_last_chunk() - 1);
  }

  bool searches_for_gaps() const override { return has_holes_; }

  void rest() override {
    data_.reset();
    file_.close();
  }

  void will_read(Range frames) override {
    file_.reopen();
    if (!data_ && !plain_) data_ = concerning(header_.name, [&] { return open_filterbank(file_); });
    holes_.clear();
    if (has_holes_) find_holes(frames);
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    for (const Gap& hole : holes_) append_gap(gaps, hole, 0, frames);
  }

  void read(const Box& box, const ArrayView& out) const override {
    if (plain_) return plain_->read(file_, box.begin, out);
    concerning(header_.name, [&] { data_->read(box, out.data()); });
    for (const Gap& gap : holes_) {
      Box common;
      for (int axis = 0; axis < 3; ++axis) {
        common.begin.push_back(
            std::clamp<Index>(gap.box.begin[axis] - box.begin[axis], 0, box.extent[axis]));
        common.extent.push_back(
            std::clamp<Index>(gap.box.end(axis) - box.begin[axis], 0, box.extent[axis]) -
            common.begin[axis]);
      }
      if (common.extent.product() > 0) zero_on_host(out.window(common));
    }
  }

 private:
  // They should be decimal, but some converters leave them packed.
  void name_angle_units() {
    Value::Map& keys = header_.keys;
    const auto size_of = [&](const char* key) {
      return find(keys, key).is_number() ? std::abs(keys[key].as_number()) : 0;
    };
    if (size_of("raj") > 360 || size_of("dej") > 90) return;
    if (size_of("raj") > 24) {
      warn("{}: its src_raj is above 24 hours, so it is taken for degrees", header_.name);
      keys["raj"] = keys["raj"].as_number() / 15;
    }
    if (keys.contains("raj")) keys["raj_units"] = "h";
    if (keys.contains("dej")) keys["dej_units"] = "deg";
  }

  Shape chunk_counts() const {
    return {divide_up(shape_[0], chunk_[0]), divide_up(shape_[1], chunk_[1]),
            divide_up(shape_[2], chunk_[2])};
  }

  void check_chunks() {
    constexpr Index sparsest = 1024;
    // No compression does better, so no file can ask for much more memory than its size.
    constexpr Index best_compression = 1 << 14;
    const Index nchunk = chunk_counts().product();
    const Index nwritten = data_->count_written_chunks();
    if (nchunk > sparsest * (nwritten + 1))
      fail("only {} of its {} chunks were ever written", nwritten, nchunk);
    count_frames(
        std::min(nbyte_of(header_.dtype, shape_), checked_product(file_.size(), best_compression)),
        header_.frame_nbit(), 0);
    nframe_ = shape_[0];
    has_holes_ = nwritten < nchunk;
  }

  Index count_frames_up_to_last_chunk() const {
    Index end = nframe_;
    while (has_holes_ && end > 0 && !data_->is_written({(end - 1) / chunk_[0] * chunk_[0], 0, 0}))
      end = (end - 1) / chunk_[0] * chunk_[0];
    return end;
  }

  void find_holes(Range frames) {
    Shape counts = chunk_counts();
    const Index first = frames.begin / chunk_[0];
    counts[0] = divide_up(frames.end, chunk_[0]) - first;
    if (counts[0] <= 0) return;
    Shape place{0, 0, 0};
    do {
      Box box{{(first + place[0]) * chunk_[0], place[1] * chunk_[1], place[2] * chunk_[2]}, chunk_};
      for (int axis = 0; axis < 3; ++axis)
        box.extent[axis] = std::min(box.end(axis), shape_[axis]) - box.begin[axis];
      if (!data_->is_written(box.begin)) append_gap(holes_, {box}, 0, frames);
    } while (advance(place, counts));
  }

  InputFile file_;
  std::unique_ptr<Dataset> data_;
  /// The chunks that were never written, among the frames that were announced.
  std::vector<Gap> holes_;
  Shape shape_;
  Shape chunk_;
  std::optional<StoredArray> plain_;
  bool has_holes_ = false;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<Fbh5Recording>(std::move(file), options);
}

}  // namespace
}  // namespace hdf5

const FileFormat& fbh5_format() {
  static const FileFormat format{
      "fbh5", "FBH5", {".h5", ".hdf5", ".fbh5"}, hdf5::has_signature, hdf5::open, hdf5::make_sink};
  return format;
}

}  // namespace bifrost::detail
