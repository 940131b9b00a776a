#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/blocks/files/io/file_set.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/blocks/files/serialize/data_files.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/function_ref.hpp>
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
    if (description.size() > largest_header_nbyte)
      fail("a header may have {}", format_bytes(largest_header_nbyte));
    adopt_header(Header::from_json(description.read_text(0, description.size())));
    axis_ = header_.frame_axis();
    if (axis_ > 1) fail("it has more than one axis before the frame axis: {}", header_.summary());
    if (header_.frame_nbit() % 8 != 0) fail("a frame of {} is not whole bytes", header_.summary());
    std::filesystem::path stem = description.path();
    if (stem.extension() != ".json")
      fail("its name must end in .json, so that its data files can be found");
    find_parts(stem.replace_extension());
    std::vector<Gap> gaps = read_gap_report(description.path(), header_, nframe_);
    note_holes(gaps);
    gaps_ = {std::move(gaps), axis_};
  }

  void will_read(Range frames) override {
    std::vector<std::size_t> numbers;
    for_each_part({0, header_.nringlet()}, frames,
                  [&](const Part& part) { numbers.push_back(part.file); });
    files_.keep_open(std::move(numbers));
  }

  void rest() override { will_read({}); }

  void read(const Box& box, const ArrayView& out) const override {
    if (has_holes_) zero_on_host(out);
    const Range ringlets = axis_ == 0 ? Range{0, 1} : Range{box.begin[0], box.end(0)};
    for_each_part(ringlets, {box.begin[axis_], box.end(axis_)}, [&](const Part& part) {
      const Index begin = std::max(box.begin[axis_], part.frames.begin);
      const Index end = std::min(box.end(axis_), part.frames.end);
      ArrayView into = out.slice(axis_, begin - box.begin[axis_], end - box.begin[axis_]);
      Shape first = box.begin;
      first[axis_] = begin - part.frames.begin;
      if (axis_ == 1) {
        into = into.slice(0, part.ringlet - box.begin[0], part.ringlet - box.begin[0] + 1);
        first[0] = 0;
      }
      StoredArray{header_.dtype, 0, dense_strides(header_.shape(part.frames.size()))}.read(
          files_[part.file], first, into);
    });
  }

 private:
  struct Part {
    std::size_t file;
    Index ringlet;
    Range frames;
  };

  void for_each_part(Range ringlets, Range frames, FunctionRef<void(const Part&)> visit) const {
    const auto place = [](const Part& part) { return std::pair(part.ringlet, part.frames.end); };
    for (Index ringlet = ringlets.begin; ringlet < ringlets.end && frames.size() > 0; ++ringlet) {
      for (auto part =
               std::ranges::upper_bound(parts_, std::pair(ringlet, frames.begin), {}, place);
           part != parts_.end() && part->ringlet == ringlet && part->frames.begin < frames.end;
           ++part) {
        if (part->frames.size() > 0) visit(*part);
      }
    }
  }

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
        fail("{} starts before {} ends", found.path.string(),
             files_[parts_.back().file].path().string());
      nframe_ = std::max(nframe_, frames.end);
      npresent += frames.size();
      parts_.push_back({files_.add(std::move(file)), ringlet, frames});
    }
    if (parts_.empty()) warn("{}: it has no data files", paths_.front().string());
    if (nframe_ > 0 && header_.nringlet() / most_missing_per_present > std::ssize(parts_))
      fail("it has {} data files for {} ringlets", parts_.size(), header_.nringlet());
    if (nframe_ > 0 && nframe_ / most_missing_per_present > npresent / header_.nringlet())
      fail("its data files have {} frames, but their names reach frame {}", npresent, nframe_);
  }

  void note_holes(std::vector<Gap>& gaps) {
    auto part = parts_.begin();
    for (Index ringlet = 0; ringlet < header_.nringlet() && nframe_ > 0; ++ringlet) {
      const auto note = [&](Index begin, Index end) {
        if (begin == end) return;
        if (!std::exchange(has_holes_, true))
          warn("{}: no data file has frames {} to {}; such frames count as lost",
               paths_.front().string(), begin, end - 1);
        const Box box = Box::whole(header_.shape(0)).with(axis_, begin, end - begin);
        gaps.push_back({axis_ == 0 ? box : box.with(0, ringlet, 1)});
      };
      Index reached = 0;
      for (; part != parts_.end() && part->ringlet == ringlet; ++part)
        note(std::exchange(reached, part->frames.end), part->frames.begin);
      note(reached, nframe_);
    }
  }

  int axis_ = 0;
  FileSet files_;
  /// By ringlet, then by frame.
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
