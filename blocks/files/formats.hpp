#pragma once

#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/files/io/input_file.hpp>

namespace bifrost::detail {

/// A recording that the files after it may be added to.
class JoinableRecording : public FileRecording {
 public:
  using Pointer = std::unique_ptr<JoinableRecording>;

  /// Why `next` does not continue this recording; empty if it does.
  virtual std::string obstacle_to(const JoinableRecording& next) const;
  /// `self` is this recording, and there is no obstacle to `next`.
  virtual Pointer joined(Pointer self, Pointer next);
  /// Closes files until `will_read` needs them.
  virtual void rest() = 0;

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override;
  void set_gulp_nframe(Index nframe) { header_.gulp_nframe = nframe; }

 protected:
  JoinableRecording(std::string format, const std::filesystem::path& path);
  JoinableRecording(const JoinableRecording&) = default;

  /// Sets the scale of the first axis, and the keys that follow from it.
  void set_times(const std::optional<Rational>& start, const Rational& step);
  /// Sets `nframe_` to the whole frames in `nbyte` bytes, and warns of what is left over.
  void count_frames(Index nbyte, Index frame_nbit, std::optional<Index> claimed);
  /// Takes a header that we wrote, whose times are exact.
  void adopt_header(Header header);

  std::vector<Gap> gaps_;
};

struct FileFormat {
  std::string_view name;
  std::string_view title;
  /// For writing.
  std::vector<std::string_view> extensions;
  /// Null for a format that is only written.
  bool (*matches)(std::string_view first_bytes);
  JoinableRecording::Pointer (*open)(InputFile file, const ReadOptions& options);
  std::unique_ptr<Block> (*make_sink)(WriteOptions options);
};

const FileFormat& guppi_format();
const FileFormat& sigproc_format();
const FileFormat& dada_format();
const FileFormat& serialize_format();
const FileFormat& wav_format();
const FileFormat& npy_format();
const FileFormat& waterfall_format();

/// The file to open for a name: itself, except that "NAME.bf" stands for "NAME.bf.json".
std::filesystem::path file_behind(const std::filesystem::path& name);

/// Throws if `expected` is given and the file is of another format.
JoinableRecording::Pointer open_file(const std::filesystem::path& path, const ReadOptions& options,
                                     const FileFormat* expected = nullptr);

const FileFormat& format_for_extension(const std::filesystem::path& path);
const FileFormat& format_named(std::string_view name);

}  // namespace bifrost::detail
