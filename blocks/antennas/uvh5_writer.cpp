#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/blocks/antennas/uvh5_header.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/visibilities/matrix_header.hpp>
#include <chrono>

namespace bifrost {
namespace detail {
namespace {

class Uvh5Sink final : public FileSink {
 public:
  explicit Uvh5Sink(const WriteUvh5Options& options)
      : FileSink("write_uvh5", {.path = options.path,
                                .filename = options.filename,
                                .keep_partial = options.keep_partial}),
        array_(options) {}

 private:
  using Clock = std::chrono::steady_clock;

  bool holds_gaps() const override { return true; }

  void begin(const Header& input) override {
    size_ = matrix_size(input);
    nchan_ = input.axes[1].length;
    nsample_ = samples_per_integration(input);
    sideband_ = input.sideband;
    group_.emplace(input, Observatory(array_, input, size_.nstation), array_.telescope);
    const hdf5::Library& calls = hdf5::library();
    file_ = &create(".uvh5");
    refuse_pipe(*file_, "UVH5");
    if (OutputFile::is_stream(file_->path())) return;
    naming_the_file([&] {
      tree_ = calls.create_tree(fmt::format("/proc/self/fd/{}", file_->descriptor()));
      group_->begin(*tree_);
      Scratch scratch;
      append(new_rows(0, scratch));
      checkpoint(*tree_);
    });
  }

  void naming_the_file(FunctionRef<void()> action) const {
    concerning(file_->path().string() + ": cannot write it", action);
  }

  /// Each is [baseline, freq, product].
  struct Rows {
    ArrayView values;
    ArrayView shares;
    ArrayView flags;
  };

  Rows new_rows(Index nbaseline, Scratch& scratch) const {
    const Shape shape{nbaseline, nchan_, size_.npol * size_.npol};
    return {scratch.array("cf32", shape), scratch.array("f32", shape), scratch.array("u8", shape)};
  }

  void append(const Rows& rows) const {
    tree_->append("Data/visdata", rows.values);
    tree_->append("Data/nsamples", rows.shares);
    tree_->append("Data/flags", rows.flags);
  }

  // The format has conj(x[first]) x[second], as a mean, and the matrix has its conjugate.
  void write_station(const ReadGulp& gulp, Index frame, Index station) const {
    const Box box = gulp.box().with(0, frame, 1).with(2, station, 1).with(4, 0, station + 1);
    Scratch scratch;
    const ArrayView sums = converted(gulp.data().window(box.with(0, frame - gulp.first_frame(), 1)),
                                     "cf32", natural_order(6), scratch);
    const Array valid = gulp.gaps().empty() ? Array() : valid_shares(gulp.gaps(), box);
    const Rows rows = new_rows(station + 1, scratch);
    constexpr std::array<std::array<Index, 2>, 4> products{{{0, 0}, {1, 1}, {0, 1}, {1, 0}}};
    const Index npol = size_.npol;
    for (Index first = 0, next = 0; first <= station; ++first) {
      for (Index channel = 0; channel < nchan_; ++channel) {
        for (Index product = 0; product < npol * npol; ++product, ++next) {
          const auto [p, q] = products[product];
          const bool is_above = first == station && p > q;
          const Index entry =
              ((channel * npol + (is_above ? p : q)) * (station + 1) + first) * npol +
              (is_above ? q : p);
          const float share = gulp.gaps().empty() ? 1 : pointer_to<float>(valid)[entry];
          const auto mean = pointer_to<std::complex<float>>(sums)[entry] *
                            (share > 0 ? 1 / (share * static_cast<float>(nsample_)) : 0);
          const float sign = first == station && p == q ? 0 : is_above == (sideband_ > 0) ? 1 : -1;
          pointer_to<std::complex<float>>(rows.values)[next] = {mean.real(), sign * mean.imag()};
          pointer_to<float>(rows.shares)[next] = share;
          pointer_to<bool>(rows.flags)[next] = share == 0;
        }
      }
    }
    append(rows);
  }

  void write(const ReadGulp& gulp) override {
    if (!tree_) return;
    // HDF5 cannot close a file on a full disk. A row has 13 bytes for each value, and its place.
    const Index row_nbyte = 16 * nchan_ * size_.npol * size_.npol + 128;
    const Index nrow = gulp.nframe() * size_.nstation * (size_.nstation + 1) / 2;
    file_->reserve(unsaved_nbyte_ + nrow * row_nbyte + (1 << 20));
    naming_the_file([&] {
      for (Index frame = gulp.first_frame(); frame < gulp.first_frame() + gulp.nframe(); ++frame) {
        for (Index station = 0; station < size_.nstation; ++station)
          write_station(gulp, frame, station);
        group_->add_time(*tree_);
      }
      // Rarely, since a kill in the middle of it leaves counts that disagree.
      unsaved_nbyte_ += nrow * row_nbyte;
      if (unsaved_nbyte_ > 4 << 20 || Clock::now() > saved_at_ + std::chrono::seconds(1))
        checkpoint(*tree_);
    });
  }

  void finish() override {
    const auto tree = std::move(tree_);
    if (!tree) return;
    naming_the_file([&] {
      checkpoint(*tree);
      tree->close();
    });
  }

  void checkpoint(hdf5::Tree& tree) {
    group_->checkpoint(tree);
    unsaved_nbyte_ = 0;
    saved_at_ = Clock::now();
  }

  void abandon() noexcept override { tree_.reset(); }

  WriteUvh5Options array_;
  MatrixSize size_{};
  Index nchan_ = 1;
  double nsample_ = 1;
  int sideband_ = 1;
  std::optional<Uvh5Header> group_;
  OutputFile* file_ = nullptr;
  std::unique_ptr<hdf5::Tree> tree_;
  Index unsaved_nbyte_ = 0;
  Clock::time_point saved_at_;
};

const Registration write_uvh5_type =
    with_site(Declare<WriteUvh5Options>("write_uvh5", BlockKind::sink,
                                        "Writes what correlate gives as UVH5, with its weights.")
                  .required("antennas", &WriteUvh5Options::antennas, antennas_meaning)
                  .optional("path", &WriteUvh5Options::path,
                            "The folder; a file is named after its sequence")
                  .optional("filename", &WriteUvh5Options::filename,
                            "The whole name of the file, in place of that")
                  .optional("keep_partial", &WriteUvh5Options::keep_partial,
                            "If the pipeline fails, keep what was written under its temporary name")
                  .optional("telescope", &WriteUvh5Options::telescope,
                            "Its name; by default the stream's"))
        .made_by(write_uvh5_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> write_uvh5_block(const WriteUvh5Options& options) {
  return std::make_unique<detail::Uvh5Sink>(options);
}

}  // namespace bifrost
