#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/serialize/data_files.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace serialize {
namespace {

constexpr Index largest_header_nbyte = 16 << 20;
// A hole may be this many times all that is there. Beyond that, a name is more likely wrong.
constexpr Index most_missing_per_present = 1024;

bool matches(std::string_view first_bytes) {
  return trim(without_byte_order_mark(first_bytes)).starts_with('{');
}

class SerializedRecording final : public JoinableRecording {
 public:
  explicit SerializedRecording(const InputFile& description)
      : JoinableRecording("serialize", description.path()) {
    if (description.size() > largest_header_nbyte) fail("it is too large for a header");
    adopt_header(Header::from_json(description.read_text(0, description.size())));
    axis_ = header_.frame_axis();
    if (axis_ > 1) fail("it has more than one axis before the frame axis: {}", header_.summary());
    if (header_.frame_nbit() % 8 != 0) fail("a frame of {} is not whole bytes", header_.summary());
    std::filesystem::path stem = description.path();
    if (stem.extension() != ".json")
      fail("its name must end in .json, so that its data files can be found");
    find_parts(stem.replace_extension());
    gaps_ = read_gap_report(description.path(), header_, nframe_);
    note_holes();
  }

  void will_read(Range frames) override {
    for (Part& part : parts_) {
      if (part.frames.begin < frames.end && frames.begin < part.frames.end)
        part.file.reopen();
      else
        part.file.close();
    }
  }

  void rest() override { will_read({}); }

  void read(const Box& box, const ArrayView& out) const override {
    if (has_holes_) zero_on_host(out);
    for (const Part& part : parts_) {
      const Index begin = std::max(box.begin[axis_], part.frames.begin);
      const Index end = std::min(box.end(axis_), part.frames.end);
      if (begin >= end ||
          (axis_ == 1 && (part.ringlet < box.begin[0] || part.ringlet >= box.end(0))))
        continue;
      ArrayView into = out.slice(axis_, begin - box.begin[axis_], end - box.begin[axis_]);
      Shape first = box.begin;
      first[axis_] = begin - part.frames.begin;
      if (axis_ == 1) {
        into = into.slice(0, part.ringlet - box.begin[0], part.ringlet - box.begin[0] + 1);
        first[0] = 0;
      }
      StoredArray{header_.dtype, 0, dense_strides(header_.shape(part.frames.size()))}.read(
          part.file, first, into);
    }
  }

 private:
  struct Part {
    InputFile file;
    Index ringlet;
    Range frames;
  };

  void find_parts(const std::filesystem::path& stem) {
    const Index frame_nbyte = header_.frame_nbit() / 8;
    Index npresent = 0;
    for (const DataFile& found : data_files(stem)) {
      if ((found.ringlet < 0) != (axis_ == 0) || found.ringlet >= header_.nringlet())
        fail("{} does not belong to {}", found.path.string(), header_.summary());
      if (found.first_frame > Index{1} << 60)
        fail("the frame in the name of {} is out of range", found.path.string());
      InputFile file(found.path);
      file.close();
      const Range frames{found.first_frame, found.first_frame + file.size() / frame_nbyte};
      if (const Index spare = file.size() % frame_nbyte)
        warn("{}: the file is cut short: {} bytes after its {} whole frames are ignored",
             found.path.string(), spare, frames.size());
      const Index ringlet = std::max<Index>(0, found.ringlet);
      if (!parts_.empty() && parts_.back().ringlet == ringlet &&
          parts_.back().frames.end > frames.begin)
        fail("{} starts before {} ends", found.path.string(), parts_.back().file.path().string());
      nframe_ = std::max(nframe_, frames.end);
      npresent += frames.size();
      parts_.push_back({std::move(file), ringlet, frames});
    }
    if (parts_.empty()) warn("{}: it has no data files", paths_.front().string());
    if (nframe_ > 0 && header_.nringlet() / most_missing_per_present > std::ssize(parts_))
      fail("it has {} data files for {} ringlets", parts_.size(), header_.nringlet());
    if (nframe_ > 0 && nframe_ / most_missing_per_present > npresent / header_.nringlet())
      fail("its data files have {} frames, but their names reach frame {}", npresent, nframe_);
  }

  void note_holes() {
    auto part = parts_.begin();
    for (Index ringlet = 0; ringlet < header_.nringlet() && nframe_ > 0; ++ringlet) {
      const auto note = [&](Index begin, Index end) {
        if (begin == end) return;
        if (!std::exchange(has_holes_, true))
          warn("{}: no data file has frames {} to {}; such frames count as lost",
               paths_.front().string(), begin, end - 1);
        const Box box = Box::whole(header_.shape(0)).with(axis_, begin, end - begin);
        gaps_.push_back({axis_ == 0 ? box : box.with(0, ringlet, 1)});
      };
      Index reached = 0;
      for (; part != parts_.end() && part->ringlet == ringlet; ++part)
        note(std::exchange(reached, part->frames.end), part->frames.begin);
      note(reached, nframe_);
    }
  }

  int axis_ = 0;
  std::vector<Part> parts_;
  bool has_holes_ = false;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& /*options*/) {
  return std::make_unique<SerializedRecording>(file);
}

}  // namespace
}  // namespace serialize

const FileFormat& serialize_format() {
  static const FileFormat format{"serialize",     "serialize",
                                 {".bf"},         by_first_bytes<serialize::matches>,
                                 serialize::open, serialize::make_sink};
  return format;
}

}  // namespace bifrost::detail
