#include <bifrost/blocks/files/dada/dada_writer.hpp>
#include <bifrost/blocks/files/dada/encoding.hpp>
#include <bifrost/blocks/files/dada/instruments.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/blocks/files/io/file_chain.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace dada {
namespace {

constexpr Index largest_header_nbyte = 16 << 20;

bool matches(std::string_view first_bytes) {
  const TextKeys keys = parse_keys(first_bytes);
  return keys.text("HEADER") == "DADA" || !keys.text("HDR_SIZE").empty() ||
         (!keys.text("NBIT").empty() && !keys.text("TSAMP").empty());
}

Index find_header_nbyte(const InputFile& file) {
  // The first look must not end within the line that gives the size.
  const Index nbyte = parse_keys(file.read_text(0, 16 * usual_header_nbyte))
                          .integer("HDR_SIZE", 1)
                          .value_or(usual_header_nbyte);
  if (nbyte > largest_header_nbyte)
    fail("its header claims {} bytes, but may have {}", nbyte, format_bytes(largest_header_nbyte));
  if (nbyte > file.size()) fail("the file ends inside its header");
  return nbyte;
}

/// The files of one observation are pieces of one run of bytes, and may be cut anywhere.
class DadaRecording final : public JoinableRecording {
 public:
  DadaRecording(InputFile file, const ReadOptions& options)
      : JoinableRecording("dada", file.path()), is_growing_(options.follow) {
    const Index header_nbyte = find_header_nbyte(file);
    const TextKeys keys = parse_keys(file.read_text(0, header_nbyte));
    is_ours_ = read_own_header(keys);
    if (!is_ours_) {
      const Description described = describe(keys, options, header_.name);
      header_ = described.header;
      stored_ = described.stored;
      set_times(described.start, described.frame_seconds);
    }
    stored_nbit_ = header_.dtype.component_nbit();
    frame_nbit_ = header_.frame_nbit();
    first_byte_ = keys.integer("OBS_OFFSET", 0).value_or(0);
    overlap_nbyte_ = keys.integer("OBS_OVERLAP", 0).value_or(0);
    const Index first_frame = divide_up(checked_product(first_byte_, 8), frame_nbit_);
    stored_.offset = frame_nbit_ % 8 == 0 ? first_frame * frame_nbit_ / 8 - first_byte_ : 0;
    if (auto& times = header_.axes[0].scale) {
      origin_ = times->offset;
      times->offset = times->at(first_frame);
      if (has_start_time_ && !is_ours_) set_times(times->offset, times->step);
    }
    bytes_.append(std::move(file), header_nbyte);
    count_whole_frames();
    if (frame_nbit_ % 8 != 0) header_.dtype = header_.dtype.with_nbit(8);
    if (is_ours_)
      gaps_ = {read_gap_report(paths_.front(), header_, nframe_,
                               keys.integer(fine_nsample_key, 1).value_or(0)),
               header_.frame_axis()};
  }

  // One with no frame is never read.
  ~DadaRecording() override {
    if (nframe_ == 0 && !has_reported_ && !is_growing_) report_partial_frames();
  }

  Shape storage_order() const override { return descending_order(stored_.strides); }

  std::string obstacle_to(const JoinableRecording& next) const override {
    const DadaRecording* piece = as_later_piece(next);
    if (piece == nullptr) return JoinableRecording::obstacle_to(next);
    if (std::string difference = difference_from(next); !difference.empty()) return difference;
    const Index jump = piece->first_byte_ - end_byte();
    if (jump <= 0 && -jump <= std::max(overlap_nbyte_, piece->overlap_nbyte_)) return "";
    return time_obstacle(header_.axes[0].scale->step * Rational(8 * jump, frame_nbit_)) +
           ", by its OBS_OFFSET";
  }

  Pointer joined(Pointer self, Pointer next) override {
    if (as_later_piece(*next) == nullptr)
      return JoinableRecording::joined(std::move(self), std::move(next));
    auto& piece = static_cast<DadaRecording&>(*next);
    const Index repeated = end_byte() - piece.first_byte_;
    bytes_.append(std::move(piece.bytes_), repeated);
    paths_.push_back(piece.paths_.front());
    is_growing_ = piece.is_growing_;
    piece.has_reported_ = true;
    count_whole_frames();
    return self;
  }

  void rest() override { bytes_.open_only({}); }

  // Until now, another file might have brought the rest of a frame.
  void will_read(Range frames) override {
    if (!std::exchange(has_reported_, true) && !is_growing_) report_partial_frames();
    bytes_.open_only({stored_.offset + frames.begin * frame_nbit_ / 8,
                      stored_.offset + divide_up(frames.end * frame_nbit_, 8)});
  }

  void read(const Box& box, const ArrayView& out) const override {
    stored_.read(bytes_, box.begin, out);
  }

 private:
  void on_new_axis() override { stored_.strides.push_back(1); }

  bool read_own_header(const TextKeys& keys) {
    const std::optional<OwnHeader> own = own_header_in(keys, header_.name);
    if (!own) return false;
    adopt_header(own->header);
    stored_ = own->stored;
    return true;
  }

  Index end_byte() const { return first_byte_ + bytes_.size(); }
  Index sample_nbyte() const { return std::max<Index>(0, bytes_.size() - stored_.offset); }
  void count_whole_frames() {
    count_frames(sample_nbyte(), frame_nbit_, 8 * sample_nbyte() / frame_nbit_);
  }

  const DadaRecording* as_later_piece(const JoinableRecording& next) const {
    const auto* other = dynamic_cast<const DadaRecording*>(&next);
    const bool is_piece = other != nullptr && !is_ours_ && !other->is_ours_ &&
                          other->origin_ == origin_ && other->stored_.strides == stored_.strides &&
                          (has_start_time_ || other->first_byte_ > 0);
    return is_piece ? other : nullptr;
  }

  void report_partial_frames() const noexcept {
    if (stored_.offset > 0)
      warn("{}: by its OBS_OFFSET it starts within a frame, so its first {} bytes are ignored",
           paths_.front().string(), stored_.offset);
    if (const Index spare = (8 * sample_nbyte() - nframe_ * frame_nbit_) / 8; spare > 0)
      warn("{}: the file is cut short: {} bytes after its {} whole frames are ignored",
           paths_.back().string(), spare, nframe_);
  }

  FileChain bytes_;
  StoredArray stored_;
  Index frame_nbit_ = 0;
  /// When the observation began, and how many of its bytes came before ours.
  Rational origin_;
  Index first_byte_ = 0;
  Index overlap_nbyte_ = 0;
  bool is_ours_ = false;
  bool is_growing_;
  bool has_reported_ = false;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<DadaRecording>(std::move(file), options);
}

}  // namespace
}  // namespace dada

const FileFormat& dada_format() {
  static const FileFormat format{
      "dada", "DADA", {".dada"}, by_first_bytes<dada::matches>, dada::open, dada::make_sink, true};
  return format;
}

}  // namespace bifrost::detail
