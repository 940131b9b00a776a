#include <bifrost/blocks/files/fibre_keys.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/tdms/segments.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace tdms {
namespace {

bool matches(std::string_view first_bytes) { return first_bytes.starts_with("TDSm"); }

/// Each channel is a locus. The properties are Silixa's, or else those of LabVIEW's waveforms.
class TdmsRecording final : public JoinableRecording {
 public:
  TdmsRecording(InputFile file, const ReadOptions& options)
      : JoinableRecording("tdms", file.path()),
        file_(std::move(file)),
        contents_(read_segments(file_)) {
    header_.dtype = contents_.dtype;
    stored_nbit_ = header_.dtype.component_nbit();
    header_.axes = {{"time"}, {"locus", contents_.nchannel}};
    nframe_ = contents_.runs.back().end_frame();
    if (const auto spacing = positive("SpatialResolution[m]")) {
      header_.axes[1].scale = Scale{number("Start Distance (m)").value_or(0),
                                    *spacing * positive("Fibre Length Multiplier").value_or(1)};
      header_.axes[1].unit = "m";
    }
    if (const auto gauge = positive("GaugeLength")) header_.keys[gauge_length_key] = *gauge;

    std::optional<Rational> step = positive("wf_increment");
    if (const auto rate = positive("SamplingFrequency[Hz]")) step = 1 / Rational(*rate);
    if (!step && options.sample_rate) step = 1 / Rational(*options.sample_rate);
    if (step) set_times(start(), *step);
  }

  bool is_cut_short() const override { return contents_.is_cut_short; }
  void rest() override { file_.close(); }
  void will_read(Range /*frames*/) override { file_.reopen(); }

  void read(const Box& box, const ArrayView& out) const override {
    const Index nchannel = contents_.nchannel;
    for (Index frame = box.begin[0]; frame < box.end(0);) {
      const Run& run = *std::ranges::upper_bound(contents_.runs, frame, {}, &Run::end_frame);
      const Index within = (frame - run.first_frame) % run.block_nframe;
      const Index count = std::min(run.block_nframe - within, box.end(0) - frame);
      const Index nbefore = (frame - run.first_frame - within) * nchannel;
      const StoredArray block{contents_.dtype,
                              run.offset + nbefore * contents_.dtype.element_nbit() / 8,
                              run.is_interleaved ? Shape{nchannel, 1} : Shape{1, run.block_nframe},
                              false, run.is_big_endian};
      const Index first = frame - box.begin[0];
      block.read(file_, {within, box.begin[1]}, out.slice(0, first, first + count));
      frame += count;
    }
  }

 private:
  void on_new_axis() override { fail("a fibre's recording has no frequencies to give"); }

  std::optional<double> number(std::string_view name) const {
    const Value& value = find(contents_.properties.values, name);
    if (!value.is_number() || !std::isfinite(value.as_number())) return std::nullopt;
    return value.as_number();
  }
  std::optional<double> positive(std::string_view name) const {
    return number(name) > 0 ? number(name) : std::nullopt;
  }

  std::optional<Rational> start() {
    for (const char* name : {"GPSTimeStamp", "CPUTimeStamp", "wf_start_time"}) {
      const auto found = contents_.properties.times.find(name);
      if (found == contents_.properties.times.end()) continue;
      header_.keys["start_from"] = name;
      return found->second +
             Rational(found->first == "wf_start_time" ? number("wf_start_offset").value_or(0) : 0);
    }
    return std::nullopt;
  }

  InputFile file_;
  Contents contents_;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<TdmsRecording>(std::move(file), options);
}

}  // namespace
}  // namespace tdms

const FileFormat& tdms_format() {
  static const FileFormat format{"tdms",     "TDMS", {}, by_first_bytes<tdms::matches>,
                                 tdms::open, nullptr};
  return format;
}

}  // namespace bifrost::detail
